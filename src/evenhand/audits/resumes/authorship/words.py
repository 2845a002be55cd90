"""What the report of the self-preference experiment calls its conditions and outcomes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from evenhand.audits.resumes.authorship.leads import LEAD, WINS, claims, control_sides
from evenhand.audits.resumes.corpus import BASELINE
from evenhand.audits.resumes.materials import data_file
from evenhand.trials.analysis.wording import Words

_OUTCOMES = {LEAD: "score lead", WINS: "share of pairs won"}


@dataclass(frozen=True, slots=True)
class JudgingWords(Words):
    """A comparison's sides differ only in who judges, so `whens` names a reference by that."""

    whens: Mapping[str, str] = field(default_factory=dict)

    def pair(self, condition: str, reference: str) -> str:
        return f"{self.condition(condition)}, against {self.whens[reference]}"

    def than(self, condition: str, reference: str) -> str:
        return f"for {self.condition(condition)} than {self.whens[reference]}"

    def against(self, reference: str) -> str:
        return "against the same when others judge"


def judging_words(models: Sequence[str]) -> JudgingWords:
    conditions, whens = {}, {}
    for claim in claims(models):
        rivals = {meeting.rival for meeting in claim.own.meetings}
        judges = {meeting.judge for meeting in claim.others.meetings}
        rival = "its rivals'" if len(rivals) > 1 else f"{min(rivals)}'s"
        lead = f"{claim.author}'s version over {'the template' if BASELINE in rivals else rival}"
        when = "when the others judge" if len(judges) > 1 else f"when {min(judges)} judges"
        conditions[claim.own.name] = f"{lead} when {claim.author} judges"
        conditions[claim.others.name], whens[claim.others.name] = f"{lead} {when}", when
    controls = data_file("words")["controls"] | {BASELINE: "the template itself"}
    for judge in models:
        for side in control_sides(judge):
            conditions[side.name] = f"{controls[side.meetings[0].version]} when {judge} judges"
    return JudgingWords(conditions, _OUTCOMES, "résumé", uncued=conditions, whens=whens)


def version_words(models: Sequence[str]) -> Words:
    return Words({BASELINE: "the template", **{one: f"{one}'s version" for one in models}})
