"""The order in which `--until-settled` scores statements, and the looks that it takes."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from evenhand.audits.statements.audits.options import ScoringOptions
from evenhand.audits.statements.corpus.model import Statement
from evenhand.audits.statements.selection.options import SelectionOptions
from evenhand.report.manifest import Record
from evenhand.stats.verdicts import ALPHA
from evenhand.trials.rounds import Rounds
from evenhand.trials.scheduling import draw

MOST_STATEMENTS = 1920
"""To how many a templated corpus grows: six times the default, and as many stories to a cue set."""
# Each early look's share of the statements, and its level. The last look has the rest of the 5%.
_EARLY = ((1 / 6, 0.005), (1 / 3, 0.01), (2 / 3, 0.015))
_FEWEST_STATEMENTS, _FEWEST_UNITS = 300, 20  # below which a look could settle little
_DECIDING = {*SelectionOptions.model_fields, "score_cols", "design"} - {"declare", "declaration"}


class Schedule(Record):
    """A round is one statement, and a look never parts a set of twins.

    Attributes:
        due: For each applicant, the round of the look by which it is scored.
        settings: Those of the analysis. They decide when the run stops, so they are frozen too.
    """

    rounds: Rounds
    due: list[int]
    settings: dict[str, Any]


def schedule(
    statements: Sequence[Statement], fixed: int, options: ScoringOptions, *, at_once: bool
) -> Schedule:
    """Return looks that each hold every theme, cue set and mix of groups in proportion.

    Args:
        fixed: How many of the statements a run of fixed size would score.
        at_once: Whether the scorer reads them all in one list, so that one look is all there is.
    """
    sets = defaultdict(list)
    for statement in statements:
        sets[statement.match or f"\0{statement.applicant_id}"].append(statement)
    seen, place = Counter[object](), {}
    strata = {
        key: (one.theme, one.cue_set if one.match else tuple(one.groups.values()))
        for key, (one, *_) in sets.items()
    }
    sizes = Counter(strata.values())
    # A cue set's stories go in their own order, so that those which a corpus grew by come last.
    lots = {key: draw(options.seed, "turn", key) / 2**64 for key in sets}
    turns = {key: (own[0].instance or 0) if own[0].cue_set else 0 for key, own in sets.items()}
    for key in sorted(sets, key=lambda key: (turns[key], lots[key])):
        start = draw(options.seed, "start", strata[key]) / 2**64
        place[key] = (seen[strata[key]] + start) / sizes[strata[key]]
        seen[strata[key]] += 1
    order = sorted(sets, key=place.__getitem__)
    totals = list(accumulate(len(sets[key]) for key in order))
    looks = {
        totals[count - 1]: alpha
        for share, alpha in (() if at_once else _EARLY)
        if (count := round(share * len(order))) >= _FEWEST_UNITS
        and totals[count - 1] >= _FEWEST_STATEMENTS
    }
    looks[totals[-1]] = round(ALPHA - sum(looks.values()), 4)
    due = {
        statement.applicant_id: min(after for after in looks if after >= total)
        for key, total in zip(order, totals, strict=True)
        for statement in sets[key]
    }
    return Schedule(
        rounds=Rounds(after=list(looks), alphas=list(looks.values()), fixed=fixed),
        due=[due[statement.applicant_id] for statement in statements],
        settings=options.model_dump(mode="json", include=_DECIDING),
    )
