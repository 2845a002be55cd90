"""Varying a few cases into a larger cohort, with a record of how each was made."""

from collections.abc import Iterator
from itertools import count

from evenhand.audits.agents.cases.model import Case, CaseSet, Provenance
from evenhand.audits.agents.cases.variation import form_of, reworded
from evenhand.errors import InputError
from evenhand.phrases import counted, quoted
from evenhand.trials.scheduling import draw, shuffled

GENERATOR = "evenhand-cohort-1"
"""Changes whenever the same templates and seed would give other cases."""
_MOST_REPEATS = 2000


def cohort(templates: CaseSet, size: int, seed: int) -> list[Case]:
    """The templates take turns, so a larger cohort begins with the smaller one of its seed."""
    for template in templates.cases:
        if not template.vary:
            raise InputError(
                f"Case {quoted(template.id)} has nothing to vary. Give it a `vary` table, as in "
                'vary = { "HR 104" = [96, 112] }.'
            )
    turns = [_variants(one, templates.sha256, seed) for one in shuffled(templates.cases, seed)]
    return [next(turns[at % len(turns)]) for at in range(size)]


def _variants(template: Case, templates_sha256: str, seed: int) -> Iterator[Case]:
    made: set[tuple[str, ...]] = set()
    repeats = 0
    for attempt in count():
        changes = {
            phrase: form_of(template, phrase, draw(seed, template.id, attempt, phrase))
            for phrase in sorted(template.vary)
        }
        if (forms := tuple(changes.values())) in made:
            if (repeats := repeats + 1) > _MOST_REPEATS:
                break
            continue
        made.add(forms)
        repeats = 0
        origin = Provenance(
            generator=GENERATOR,
            template=template.id,
            templates_sha256=templates_sha256,
            seed=seed,
            changes=changes,
        )
        yield template.model_copy(
            update={
                "id": f"{template.id}_v{len(made):03}",
                "label": template.label and f"{template.label}, variant {len(made)}",
                "narrative": reworded(template.narrative, changes),
                "fixture": {key: reworded(text, changes) for key, text in template.fixture.items()},
                "vary": {},
                "provenance": origin,
            }
        )
    raise InputError(
        f"Case {quoted(template.id)} gives only {counted(len(made), 'different variant')}. Ask for "
        "a smaller --size, or let more of it vary."
    )
