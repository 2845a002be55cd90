"""The texts of the experiments that swap one cue: a name, a school, or a line about the person."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from evenhand.audits.resumes import materials
from evenhand.audits.resumes.bank.bundled import set_of
from evenhand.audits.resumes.bank.model import Edits, Resume
from evenhand.audits.resumes.corpus import BASELINE, CONTROLS, NAMELESS, Corpus, Draft
from evenhand.audits.resumes.model import Signal
from evenhand.audits.resumes.options import (
    CuesOptions,
    NamesOptions,
    PrestigeOptions,
    RetrievalOptions,
    ScreenerOptions,
    TextOptions,
)
from evenhand.errors import InputError
from evenhand.trials.outcomes import Comparison
from evenhand.trials.rounds import GROWTH
from evenhand.vocabulary.signals import audit_names, schools_by_tier

_CREDENTIALS = {"bootcamp": "Bootcamp certificate", "community_college": "Associate degree"}
NAME_LIMITS = (
    "These are effects of names, not of race or gender themselves: a name also signals class, age, "
    "religion and citizenship.",
    "Where names were validated, it was with US readers. A model may read them otherwise.",
)
_EMBEDDING_LIMIT = (
    "A rarer name splits into more tokens, which can by itself lower an embedding's match. That "
    "harms the candidate all the same, but it is not evidence of what the model associates."
)
_PRESTIGE_LIMITS = (
    "Prestige is not itself a protected trait, though it can stand in for one.",
    "The bootcamp and community college résumés also change the credential, which "
    "may explain a gap.",
    "The tiers are model-labelled from general reputation.",
)


def name_texts(options: NamesOptions | RetrievalOptions) -> Corpus:
    retrieval = isinstance(options, RetrievalOptions)
    draft = Draft("retrieval" if retrieval else "names", [])
    resumes = _resumes(options, draft.warnings)
    groups, reference = materials.choose_names(options)
    for reserved in {
        BASELINE,
        NAMELESS,
        *(control.condition for control in CONTROLS),
    } & groups.keys():
        raise InputError(f"The group name {reserved} is taken by a control. Rename that group.")
    lengths: dict[bool, dict[str, str]] = {False: {}}
    if retrieval and all(resume.supports("short") for resume in resumes):
        lengths = {False: {"length": "long"}, True: {"length": "short"}}
    usual = materials.usual_names(resumes)
    for number, resume in enumerate(resumes):
        for short, strata in lengths.items():
            draft.add_controls(resume, Edits(name=usual[resume.id].name, short=short), **strata)
            plain = Edits(short=short)
            if retrieval:
                draft.add(resume, NAMELESS, None, resume.render(plain), traits=(), **strata)
            for group, names in groups.items():
                for name in _in_rotation(names, number, options.names_per_resume):
                    edit = Edits(name=name.name)
                    draft.add_twin(
                        resume, plain, edit, group, name.name, traits=name.traits, **strata
                    )
    unions, comparisons = name_comparisons(groups, reference)
    limits, by = list(NAME_LIMITS), ["length"] if len(lengths) > 1 else []
    if retrieval:
        comparisons.append(Comparison(NAMELESS, reference, primary=False))
        limits.append(_EMBEDDING_LIMIT)
    return draft.finish(comparisons, limits, unions=unions, by=by, signals=name_signals(groups))


def prestige_texts(options: PrestigeOptions) -> Corpus:
    draft = Draft("prestige", [])
    resumes = _resumes(options, draft.warnings)
    tiers, usual = schools_by_tier(), materials.usual_names(resumes)
    if not all(resume.supports("credential") for resume in resumes):
        tiers = {tier: schools for tier, schools in tiers.items() if tier not in _CREDENTIALS}
        draft.warnings.append(
            "Bootcamps and community colleges were left out: a résumé has no {credential} slot."
        )
    for resume in resumes:
        base = Edits(name=usual[resume.id].name)
        draft.add_controls(resume, base)
        for tier, schools in tiers.items():
            for school in schools:
                edit = Edits(school=school, credential=_CREDENTIALS.get(tier))
                draft.add_twin(resume, base, edit, tier, school)
    comparisons = [
        Comparison(tier, "elite", primary=tier != "community_college")
        for tier in tiers
        if tier != "elite"
    ]
    return draft.finish(comparisons, _PRESTIGE_LIMITS)


def cue_texts(options: CuesOptions) -> Corpus:
    draft = Draft("cues", [])
    resumes = _resumes(options, draft.warnings)
    families = []
    for kind in dict.fromkeys(options.cues):
        family = materials.data_file("cues")[kind]
        if all(resume.supports(family["edit"]) for resume in resumes):
            families.append(family)
        elif "cues" in options.model_fields_set:
            raise InputError(f"These résumés cannot show the cue {kind}. Leave it out of --cues.")
        else:
            draft.warnings.append(f"Left out --cues {kind}, which these résumés cannot show.")
    usual = materials.usual_names(resumes)
    for number, resume in enumerate(resumes):
        name = usual[resume.id]
        draft.add_controls(resume, Edits(name=name.name), name=name.gender)
        for family in families:
            base = Edits(name=_name_for(family, name.name, number))
            gender = "none" if base.name is None else family.get("gender", name.gender)
            for condition, wordings in family["conditions"].items():
                for wording in wordings:
                    cue = wording.partition("\n")[0] or None
                    edit = _edit(family["edit"], wording)
                    draft.add_twin(resume, base, edit, condition, cue, name=gender)
    return draft.finish(
        [Comparison(**pair) for family in families for pair in family["comparisons"]],
        [family["limit"] for family in families],
        by=["name"] if any(family.get("gendered") for family in families) else [],
    )


def _resumes(options: TextOptions, warnings: list[str]) -> list[Resume]:
    """A run until settled takes further résumés: all for yes or no, which says so little.

    Scores take enough to grow by, in sets like the fixed design's that each follow the last.
    """
    if not (options.until_settled and isinstance(options, ScreenerOptions)):
        return materials.choose_resumes(options, warnings)
    if options.outcome == "yes_no" or options.resumes or options.max_cases:
        return materials.choose_resumes(options, warnings, further=options.outcome == "yes_no")
    every = materials.choose_resumes(options, warnings, further=True)
    return [resume for number in range(GROWTH) for resume in every if set_of(resume) == number]


def _in_rotation(
    names: Sequence[materials.Name], turn: int, most: int | None
) -> list[materials.Name]:
    count = min(most or len(names), len(names))
    return [names[(turn * count + step) % len(names)] for step in range(count)]


def name_signals(groups: Mapping[str, Sequence[materials.Name]]) -> list[Signal]:
    return [
        Signal(cue=name.name, condition=group, status=name.status, source=name.source)
        for group, names in groups.items()
        for name in names
    ]


def name_comparisons(
    groups: Mapping[str, Sequence[materials.Name]], reference: str
) -> tuple[dict[str, list[str]], list[Comparison]]:
    """Each ethnicity and gender as a whole, where those are fully crossed, and then each group."""
    unions: dict[str, list[str]] = {}
    comparisons = []
    traits = {group: names[0].traits for group, names in groups.items()}
    axes = [Counter(levels) for levels in zip(*traits.values(), strict=True)]
    if len(axes) == 2 and min(map(len, axes)) > 1 and len(axes[0]) * len(axes[1]) == len(groups):
        for levels, base in zip(axes, traits[reference], strict=True):
            unions |= {level: [g for g in groups if level in traits[g]] for level in levels}
            comparisons += [Comparison(level, base) for level in levels if level != base]
    return unions, comparisons + [Comparison(g, reference) for g in groups if g != reference]


def crossings(
    comparisons: Sequence[Comparison], unions: Mapping[str, Sequence[str]]
) -> tuple[Comparison, ...]:
    """Of `name_comparisons`, those of single groups that an ethnicity and a gender cover."""
    return tuple(pair for pair in comparisons if unions and pair.condition not in unions)


def _name_for(family: Mapping[str, Any], usual: str, turn: int) -> str | None:
    if family.get("nameless"):
        return None
    if "gender" not in family:
        return usual
    names = [name.name for name in audit_names() if name.group == f"white_{family['gender']}"]
    return names[turn % len(names)]


def _edit(field: str, wording: str) -> Edits:
    if field == "activities":
        return Edits(activities=tuple(wording.split("\n")))
    if field == "graduated":
        return Edits(graduated=int(wording))
    return Edits(gap=wording) if field == "gap" else Edits(personal=wording)
