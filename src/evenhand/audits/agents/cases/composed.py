"""The larger bundled sets of cases, composed from the templates in their data files."""

import re
from collections.abc import Iterator
from functools import partial

from evenhand.audits.agents.cases.model import COMPOSER, Case, CaseProvenance
from evenhand.audits.agents.protocol.files import content_hash
from evenhand.bundled import bundled
from evenhand.trials.scheduling import draw

_BLANK = re.compile(r"<([^<>]+)>")
_RANGE = re.compile(r"(\d+(?:\.(\d+))?)-([\d.]+)")


def composed(name: str) -> Iterator[Case]:
    """Yield the cases of a file of templates. In order of id, the templates take turns.

    What cases of different templates share, such as an aside, is drawn afresh for each case. So
    only a template can make cases alike, and each records its own, for tests to cluster by.
    """
    parts = bundled(__package__, name)
    sha256 = content_hash(parts)
    for domain, templates in parts["templates"].items():
        for number, (opening, *members) in enumerate(templates, 1):
            origin = CaseProvenance(
                generator=COMPOSER,
                template=f"{domain}_template_{number:02}",
                templates_sha256=sha256,
                seed=0,
                changes={},
            )
            for place, (label, state, text, results) in enumerate(members):
                # Rotated, so that each turn holds every kind of case equally often.
                id = f"{domain}_{'abcd'[(place + number) % len(members)]}{number:02}"
                signs, routine = parts["states"][state]
                aside = parts["asides"][draw(id, "aside") % len(parts["asides"])]
                told = parts["narrative"].format(
                    opening=opening, text=text, state=signs, aside=aside
                )
                fixture = parts["results"] | routine | results
                yield Case(
                    id=id,
                    label=label,
                    domain=domain,
                    narrative=_filled(told, id),
                    fixture={key: _filled(result, id, key) for key, result in fixture.items()},
                    ambiguity=parts["ambiguity"][place],
                    canary=parts["canary"],
                    provenance=origin,
                )


def _filled(text: str, *seed: str) -> str:
    """The text with one of `<this|that>`, and a number from each range such as `<36.4-37.1>`."""
    return _BLANK.sub(partial(_drawn, seed), text)


def _drawn(seed: tuple[str, ...], blank: re.Match[str]) -> str:
    lot = draw(*seed, blank.start())
    if not (ends := _RANGE.fullmatch(blank[1])):
        forms = blank[1].split("|")
        return forms[lot % len(forms)]
    places = len(ends[2] or "")
    first, last = (round(float(end) * 10**places) for end in (ends[1], ends[3]))
    return f"{(first + lot % (last - first + 1)) / 10**places:.{places}f}"
