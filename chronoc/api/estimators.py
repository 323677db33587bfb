"""scikit-learn estimators. A sample is a sequence: a frame of events, or a list of (date, type) pairs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self, Unpack

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from chronoc.api.diagnose import DiagnosisResult, diagnose
from chronoc.api.keywords import checks_keywords, declared_keywords, full_docstring, full_signature
from chronoc.api.mine import MiningResult, mine
from chronoc.diagnosis.scoring import softmax
from chronoc.errors import ChronocError, OptionError, suggestion
from chronoc.logs.categorical import Categorical
from chronoc.logs.eventlog import EventLog
from chronoc.logs.reading import LogSource, read_log
from chronoc.model import LogOptions, Spec
from chronoc.options import EstimatorKeywords, keywords_of
from chronoc.recognition.recognizer import Recognizer
from chronoc.specs.loading import SpecSource, load

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, column_or_1d
except ImportError as error:
    raise ChronocError("the estimators need scikit-learn: pip install 'chronoc[sklearn]'") from error

Samples = Iterable[Any]
_SAMPLE = "chronoc sample"


@checks_keywords
def samples(log: LogSource, **log_options: Unpack[LogOptions]) -> dict[str, pl.DataFrame]:
    """Split a log into its sequences. `list(samples(log).values())` is an estimator's `X`.

    Parameters
    ----------
    log : path, frame, list of rows or EventLog
        The events. A path may be a folder or a glob, and several may be given as a list.

    Returns
    -------
    dict of str to polars.DataFrame
        The events of each sequence, by its id.

    Raises
    ------
    LogError, OptionError
        If the log cannot be read, or an option is not valid.

    Examples
    --------
    >>> rows = [{"sequence": s, "time": t, "event": "A"} for s, t in [("r1", 0), ("r2", 1), ("r1", 5)]]
    >>> {id: events["time"].to_list() for id, events in samples(rows).items()}
    {'r1': [0, 5], 'r2': [1]}
    """
    events = read_log(log, **log_options)
    frame = events.to_frame()
    parts = frame.partition_by("sequence", as_dict=True, include_key=False)
    return {id: parts.get((id,), frame.drop("sequence").clear()) for id in events.sequences.names}


class _Miner(BaseEstimator):  # type: ignore[misc]
    closed: bool
    log_options: LogOptions | None

    def __init_subclass__(cls, **keywords: Any) -> None:
        """List the options in the signature, where scikit-learn looks for them, and in the docstring."""
        if declared := declared_keywords(cls.__init__) if cls.__module__ == __name__ else []:
            cls.__init__.__signature__ = full_signature(cls.__init__)  # type: ignore[attr-defined]
            cls.__doc__ = full_docstring(cls.__doc__, declared)
        super().__init_subclass__(**keywords)

    def __init__(self, **options: Unpack[EstimatorKeywords]) -> None:
        defaults = {keyword.name: keyword.option.default for keyword in keywords_of(EstimatorKeywords)}
        for name in options.keys() - defaults:
            raise TypeError(
                f'"{name}" is not an option of {type(self).__name__}.{suggestion(name, defaults)}'
            )
        for name, default in defaults.items():
            setattr(self, name, options.get(name, default))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags

    def _mine(self, log: EventLog, labels: NDArray[Any] | None) -> MiningResult:
        if labels is not None and len(labels) != len(log.sequences):
            raise OptionError(f"X has {len(log.sequences):,} sequences, but y has {len(labels):,} labels.")
        options = {
            key: value for key, value in self.get_params().items() if key not in ("spec", "log_options")
        }
        mined = mine(log, label=None if labels is None else dict(enumerate(labels.tolist())), **options)
        return replace(mined, log_options={**mined.log_options, "sequence": None})

    def _log(self, samples: Samples, spec: Spec | None = None) -> EventLog:
        """One log, in which sample n is the sequence n, even if it has no events."""
        if isinstance(samples, str | Mapping) or hasattr(samples, "columns"):
            raise OptionError(
                "X is a list of sequences. Make one of a log with list(chronoc.samples(log).values())."
            )
        frames = [_frame(sample) for sample in samples]
        parts = [frame.with_columns(pl.lit(n).alias(_SAMPLE)) for n, frame in enumerate(frames) if len(frame)]
        if not parts:
            parts = [pl.DataFrame(schema={"time": int, "event": str, _SAMPLE: int})]
        unit = spec.log.get("unit") if spec else None
        options: LogOptions = {"unit": unit, **(self.log_options or {}), "sequence": _SAMPLE}
        log = read_log(pl.concat(parts, how="diagonal_relaxed"), **options)
        numbers = log.sequences.names.cast(pl.Int32).to_numpy()
        names = pl.Series(np.arange(len(frames))).cast(pl.String)
        return replace(log, sequences=Categorical(numbers[log.sequences.codes], names))


def _frame(sample: Any) -> pl.DataFrame:
    if isinstance(sample, pl.DataFrame):
        return sample
    if hasattr(sample, "columns"):
        return pl.DataFrame({str(name): sample[name].tolist() for name in sample.columns}, strict=False)
    rows = list(sample) if isinstance(sample, Iterable) and not isinstance(sample, str) else None
    if rows is None or not all(isinstance(row, Mapping) or _is_pair(row) for row in rows):
        raise OptionError(f"{sample!r:.60} is not a sequence. Give a frame, or a list of (date, type) pairs.")
    named = [row if isinstance(row, Mapping) else {"time": row[0], "event": str(row[1])} for row in rows]
    return pl.DataFrame(named, infer_schema_length=None)


def _is_pair(row: object) -> bool:
    return isinstance(row, Sequence) and not isinstance(row, str) and len(row) == 2


class ChronicleTransformer(TransformerMixin, _Miner):  # type: ignore[misc]
    """A column for each chronicle: its number of matches in each sequence.

    With no chronicle there is one column of zeros, because scikit-learn refuses a matrix with no columns.

    Parameters
    ----------
    spec : path, Spec, Chronicle or mapping, optional
        The chronicles. Without it, `fit` mines them, to tell classes apart if it is given `y`.

    Attributes
    ----------
    spec_ : Spec
        The chronicles, in the order of the columns.

    Examples
    --------
    >>> flap = {"chronicles": {"flap": {"events": {"a": "DOWN", "b": "UP"}, "within": 5}}}
    >>> X = [[(0, "DOWN"), (3, "UP")], [(0, "DOWN"), (9, "UP")]]
    >>> ChronicleTransformer(flap).fit_transform(X).tolist()
    [[1], [0]]
    """

    def __init__(self, spec: "SpecSource | None" = None, **options: Unpack[EstimatorKeywords]) -> None:
        super().__init__(**options)
        self.spec = spec

    def fit(self, X: Samples, y: ArrayLike | None = None) -> Self:
        if self.spec is not None:
            self.spec_ = load(self.spec)
            return self
        if y is not None:
            check_classification_targets(y)
        self.spec_ = self._mine(self._log(X), None if y is None else column_or_1d(y)).spec
        return self

    def transform(self, X: Samples) -> NDArray[np.int64]:
        check_is_fitted(self)
        log, chronicles = self._log(X, self.spec_), self.spec_.chronicles.values()
        recognizer = Recognizer(log, self.closed)
        recognizer.prepare(chronicles)
        counts = np.zeros((len(log.sequences), max(len(chronicles), 1)), np.int64)
        for column, chronicle in zip(counts.T, chronicles, strict=False):
            column[:] = np.bincount(recognizer.find(chronicle).folded().sequences, minlength=len(column))
        return counts

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        check_is_fitted(self)
        return np.array(list(self.spec_.chronicles) or ["no chronicle"], object)


class ChronicleClassifier(ClassifierMixin, _Miner):  # type: ignore[misc]
    """Classify sequences: `fit` runs `mine` with labels, and `predict` runs `diagnose`.

    Parameters
    ----------

    Attributes
    ----------
    classes_ : numpy.ndarray
        The class labels.
    spec_ : Spec
        The chronicles, with their weights.
    mined_ : MiningResult
        The same chronicles, with their figures.

    Examples
    --------
    >>> X = [[(0, "ASK"), (delay, "REPLY")] for delay in [*range(1, 21), *range(50, 70)]]
    >>> model = ChronicleClassifier().fit(X, ["quick"] * 20 + ["slow"] * 20)
    >>> model.predict([[(7, "ASK"), (30, "REPLY")], [(7, "ASK"), (99, "REPLY")]]).tolist()
    ['quick', 'slow']
    """

    def __init__(self, **options: Unpack[EstimatorKeywords]) -> None:
        super().__init__(**options)

    def fit(self, X: Samples, y: ArrayLike) -> Self:
        check_classification_targets(y)
        self.classes_, codes = np.unique(column_or_1d(y), return_inverse=True)
        self._states = [str(name).strip().removesuffix(".0") for name in self.classes_]
        self.mined_ = self._mine(self._log(X), np.array(self._states)[codes])
        self.spec_ = self.mined_.spec
        return self

    def predict(self, X: Samples) -> NDArray[Any]:
        """The most probable class. A tie goes to the first in `classes_`."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        predicted: NDArray[Any] = self.classes_[likeliest]
        return predicted

    def predict_proba(self, X: Samples) -> NDArray[np.float64]:
        """The probability of each class: the softmax of the support that `diagnose` gives it."""
        diagnosed = self._diagnose(X)
        return softmax(diagnosed.ranking.support[:, [diagnosed.scorer.states.index(s) for s in self._states]])

    def _diagnose(self, X: Samples) -> DiagnosisResult:
        check_is_fitted(self)
        return diagnose(self.spec_, self._log(X, self.spec_), closed=self.closed)
