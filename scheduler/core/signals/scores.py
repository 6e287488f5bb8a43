"""A source's recall and precision, learnt from how its signals fare against the visits."""

from dataclasses import dataclass, field
from math import exp, log

_SCEPTICISM = 2.0  # misses that a source has to live down
_MEMORY = 30.0  # cycles
_MEMORY_IN_DOUBT = 3.0
_FAINT = 10.0  # cases that never fade with time alone, so that a quiet site keeps its record
_COLLAPSE = 4.0  # the factor of the fall that is watched for
_ALARM, _MOST_DOUBT = 7.0, 14.0  # log-likelihood ratios


@dataclass(slots=True)
class Score:
    """The share of cases that a source gets right, with a watch for a sudden fall.

    The watch is Page's cumulative sum. While it sounds, only the cases since the fall count, so a
    long good record is no cover for a source that has begun to lie.
    """

    hits: float = 0.0
    misses: float = 0.0
    doubt: float = 0.0
    late_hits: float = 0.0  # since the doubt began
    late_misses: float = 0.0

    @property
    def usual(self) -> float:
        return self.hits / (self.hits + self.misses + _SCEPTICISM)

    @property
    def earned(self) -> float:
        """What the source is trusted for now."""
        if self.doubt < _ALARM:
            return self.usual
        return min(self.usual, self.late_hits / (self.late_hits + self.late_misses + _SCEPTICISM))

    @property
    def likely(self) -> float:
        """The best guess, for predictions. A long record without a miss is probably perfect."""
        if self.doubt >= _ALARM:
            return self.earned
        return self.hits / (self.hits + self.misses + _SCEPTICISM**2 / (self.hits + _SCEPTICISM))

    @property
    def hoped(self) -> float:
        """As `usual`, but with the benefit of the doubt, so that a new source gets a hearing."""
        return (self.hits + _SCEPTICISM) / (self.hits + self.misses + _SCEPTICISM)

    def add(self, hits: float, misses: float) -> None:
        share = self.usual
        self.hits += hits
        self.misses += misses
        doubt = self.doubt + misses * log((1 - share / _COLLAPSE) / (1 - share))
        self.doubt = min(max(doubt - hits * log(_COLLAPSE), 0.0), _MOST_DOUBT)
        self.late_hits = self.late_hits + hits if self.doubt else 0.0
        self.late_misses = self.late_misses + misses if self.doubt else 0.0

    def fade(self, cycles: float) -> None:
        cases = self.hits + self.misses
        if cases > _FAINT:
            memory = _MEMORY if self.doubt < _ALARM else _MEMORY_IN_DOUBT
            kept = max(exp(-cycles / memory), _FAINT / cases)
            self.hits, self.misses = self.hits * kept, self.misses * kept


@dataclass(slots=True)
class TrackRecord:
    """How far one source's word has held."""

    recall: Score = field(default_factory=Score)  # changes that were signalled
    precision: Score = field(default_factory=Score)  # signals that were changes
    index: Score = field(default_factory=Score)  # changes of its documents that its index dated

    @property
    def is_blank(self) -> bool:
        recall, precision, index = self.recall, self.precision, self.index
        hits = recall.hits or precision.hits or index.hits
        return not (hits or recall.misses or precision.misses or index.misses)

    def shares(self) -> tuple[float, ...]:
        """In the order of `DocumentFacts`."""
        recall, precision, index = self.recall, self.precision, self.index.earned
        return recall.earned, recall.likely, recall.hoped, precision.earned, precision.hoped, index

    def fade(self, cycles: float) -> None:
        for score in (self.recall, self.precision, self.index):
            score.fade(cycles)
