"""What a notebook displays for a chronicle, a spec or an episode."""

from dataclasses import replace

from chronoc.api.diagrams import spec_graphs
from chronoc.model import Chronicle, Spec
from chronoc.model.episode import Episode
from chronoc.text import counted
from chronoc.views.pictures.diagrams import Note
from chronoc.views.pictures.graphs import episode_graph
from chronoc.views.pictures.rendering import MOST_DISPLAYED, notebook_svg


def model_svg(item: Chronicle | Spec | Episode) -> str | None:
    if isinstance(item, Episode):
        return notebook_svg([episode_graph(item)])
    spec = item if isinstance(item, Spec) else Spec({item.name: item})
    graphs = spec_graphs(spec, MOST_DISPLAYED)
    if rest := len(spec.chronicles) - len(graphs):
        more = Note(f"{counted(rest, 'more chronicle')} not drawn: chronoc.show draws them all")
        graphs[-1] = replace(graphs[-1], notes=[*graphs[-1].notes, more])
    return notebook_svg(graphs)
