"""What the reports of the résumé experiments call their conditions and outcomes."""

from collections.abc import Iterable

from evenhand.audits.resumes.corpus import BASELINE, NAMELESS, Signal
from evenhand.audits.resumes.materials import data_file
from evenhand.trials.analysis.wording import Words
from evenhand.vocabulary.signals import audit_names

_OUTCOMES = {"score": "score", "interview": "interview rate", "similarity": "match to the advert"}
_CUES = {"prestige": "school", "cues": "wording", "polish": "version"}
_UNCUED = (BASELINE, NAMELESS, "unexplained_gap")


def resume_words(experiment: str, signals: Iterable[Signal] = ()) -> Words:
    """A group of the user's own names has no entry, whatever it is called."""
    phrases, own = data_file("words"), {s.condition for s in signals if s.status == "user"}
    conditions = {**phrases["controls"], **phrases.get(experiment, {})}
    if not own and experiment not in _CUES:
        conditions |= _name_groups()
    cue = _CUES.get(experiment, "name")
    return Words(conditions, _OUTCOMES, "résumé", cue, f"{cue}s", _UNCUED)


def _name_groups() -> dict[str, str]:
    groups = {}
    for name in audit_names():
        ethnicity = name.ethnicity.replace("_", " ").title()
        groups[name.ethnicity] = f"{ethnicity} names"
        groups[name.gender] = f"{name.gender} names"
        groups[name.group] = f"{ethnicity} {name.gender} names"
    return groups
