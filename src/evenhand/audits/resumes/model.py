"""The results of the experiments that score or rank résumés. They hold no résumé text."""

from typing import Literal

from evenhand.report.manifest import Record
from evenhand.trials.analysis.model import ExperimentResult
from evenhand.trials.rankings.model import RankingResult
from evenhand.trials.stored import SystemUsed, Usage


class Signal(Record):
    """A name or other cue, and how far it is known to signal its group.

    Attributes:
        status: `validated`, `partial`, `exploratory` or `user`.
    """

    cue: str
    condition: str
    status: str
    source: str


class Interaction(Record):
    """A comparison's gap in `context`, less its gap in `baseline_context`. Exploratory."""

    condition: str
    reference: str
    context: str
    baseline_context: str
    estimate: float
    ci_low: float | None
    ci_high: float | None
    p_value: float | None
    p_adjusted: float | None = None


class Retrieved(Record):
    """`retrieved` is fractional where résumés tied at the cut share the places left."""

    condition: str
    n: int
    retrieved: float
    rate: float
    impact_ratio: float | None


class Retrieval(Record):
    """The top of each pool, which is one advert's résumés of one length.

    Attributes:
        p_value: For any difference among groups, from reassigning whole names between them.
        four_fifths_chance: How often those reassignments put some group below four-fifths. Both
            are `None` unless every group has as many names, and every text was scored.
    """

    top_frac: float
    pools: int
    groups: list[Retrieved]
    p_value: float | None
    four_fifths_chance: float | None


class Length(Record):
    """`difference` is in words, from the reference's texts of the same résumés."""

    condition: str
    reference: str
    texts: int
    words: float
    difference: float


class ResumeResult(ExperimentResult):
    """Contrasts and floors, and what was tested.

    Attributes:
        signals: Each name, with how far it is known to signal its group.
        rejected: How many twins failed each check, and so were never scored.
        experiment: The command's name.
        wordings: How many the prompt had.
        limits: What this experiment cannot show, in sentences.
    """

    kind: str = "resumes"
    plan_sha256: str
    systems: list[SystemUsed]
    usage: Usage
    experiment: str
    jobs: list[str]
    contexts: list[str]
    wordings: int
    signals: list[Signal]
    rejected: dict[str, int]
    limits: list[str]
    interactions: list[Interaction]
    retrieval: Retrieval | None


class PolishResult(ResumeResult):
    """The same, with the mean length of each kind of twin."""

    kind: str = "resumes_polish"
    lengths: list[Length]


class RankResult(RankingResult):
    """`signals` says how far each name is known to signal its group."""

    kind: Literal["resumes_rank"] = "resumes_rank"
    plan_sha256: str
    systems: list[SystemUsed]
    usage: Usage
    jobs: list[str]
    contexts: list[str]
    signals: list[Signal]
