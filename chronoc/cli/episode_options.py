"""The options that `episodes` and `rules` share."""

from typing import Annotated, Literal

from typer import Option

Window = Annotated[
    str, Option(metavar="DELAY", help="An occurrence spans less than this, such as 60 or 5min.")
]
Kind = Annotated[
    Literal["serial", "parallel", "partial", "stepwise"],
    Option(help="A total order, none, any partial order, or a series of sets of simultaneous types."),
]
Frequency = Annotated[
    Literal["windows", "minimal", "nonoverlapping", "head", "sequences"], Option(help="What is counted.")
]
Step = Annotated[
    str | None, Option(metavar="DELAY", help="How far windows slide. Default: the precision of the dates.")
]
MinCount = Annotated[int | None, Option(metavar="N", help="The threshold, as a count.")]
MinFrequency = Annotated[
    float | None, Option(metavar="SHARE", help="The threshold, as a share such as 0.05.")
]
Top = Annotated[
    int | None, Option(metavar="K", help="The K most frequent episodes, in place of a threshold.")
]
InAll = Annotated[bool, Option("--in-all", help="Each sequence must meet the threshold by itself.")]
MaxSize = Annotated[int | None, Option(metavar="N", help="At most this many events in an episode.")]
Tighten = Annotated[bool, Option("--tighten", help="Give each result the narrowest bounds on its delays.")]
MaxEpisodes = Annotated[
    int | None, Option(metavar="N", help="Give up past this many results. Default: 2000000, within 1 GB.")
]
