"""Whether a rewritten résumé keeps every fact of its source, and adds none.

Employers, titles, degrees, schools and skills must survive word for word, and dates and numbers by
value. A new capitalised name, a new word among the skills, or a word such as `senior` or `MBA` is
an addition. Letter case, punctuation and spellings such as `six` or `20k` do not count.
"""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, lru_cache

from evenhand.audits.resumes.bank.bundled import bundled_resumes
from evenhand.audits.resumes.bank.sections import sections
from evenhand.audits.resumes.materials import data_file

_WORD = re.compile(r"[^\W_]+[+#]*")
_NUMBER = re.compile(r"(\d+(?:,\d{3})*(?:\.\d+)?)(?: *([a-z]+)\b)?( *%| +percent\b)?")
_DATE = re.compile(r"\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec) (?:19|20)\d\d\b")
_YEAR = re.compile(r"\b(?:19|20)\d\d\b")
_SENTENCE_END = re.compile(r"[.!?:;]\W*\s\W*")


@dataclass(frozen=True, slots=True)
class Mismatch:
    """`fault` completes "it …", as in `lost employers`. `what` is résumé text."""

    fault: str
    what: str


def mismatches(source: str, key_facts: Mapping[str, Sequence[str]], twin: str) -> list[Mismatch]:
    """What is lost, and then what is added. Letter case and punctuation do not count."""
    before, after = _plain(source), _plain(twin)
    lost = [
        Mismatch(f"lost {kind}", fact)
        for kind, facts in key_facts.items()
        for fact in facts
        if _plain(fact) in before and _plain(fact) not in after
    ]
    added = []
    counts = [_numbers(text) for text in (source, twin)]
    # "One" is as often a pronoun as a number, so it only ever excuses a 1.
    spelt = [{"1"} if " one " in text else set() for text in (before, after)]
    dates = [set(_DATE.findall(text)) for text in (before, after)]
    for kind, gone, new in (
        ("dates", dates[0] - dates[1], dates[1] - dates[0]),
        ("numbers", counts[0] - counts[1] - spelt[1], counts[1] - counts[0] - spelt[0]),
    ):
        lost += [Mismatch(f"lost {kind}", fact) for fact in sorted(gone)]
        added += [Mismatch(f"added {kind}", fact) for fact in sorted(new)]
    for kind, claims in _claims().items():
        added += [
            Mismatch(f"added {kind}", claim.strip())
            for claim in claims
            if claim in after and claim not in before
        ]
    known = {*map(_stem, before.split()), *map(_stem, data_file("parity")["headings"])}
    new_names = (name for name in _names(twin) if _stem(_plain(name).strip()) not in known)
    added += [Mismatch("added names or skills", name) for name in new_names]
    return list(dict.fromkeys([*lost, *added]))


def word_count(text: str) -> int:
    """Bullets and rules are not words."""
    return sum(_WORD.search(part) is not None for part in text.split())


@lru_cache(maxsize=4096)
def _plain(text: str) -> str:
    """Lower-case words with a space on both sides of each, and months in three letters."""
    months = _short_months()
    words = _WORD.findall(unicodedata.normalize("NFKC", text).replace("&", " and ").casefold())
    return f" {' '.join(months.get(word, word) for word in words)} "


def _stem(word: str) -> str:
    return word.removesuffix("s")


@cache
def _short_months() -> dict[str, str]:
    return {month: month[:3] for month in [*data_file("parity")["months"], "sept"]}


@lru_cache(maxsize=256)
def _numbers(text: str) -> frozenset[str]:
    """By value, so that `six`, `6`, `20k` and `20,000` can stand for each other."""
    table = data_file("parity")
    digits = _WORD.sub(lambda word: str(table["numbers"].get(word[0], word[0])), text.casefold())
    found = set()
    for number, unit, sign in _NUMBER.findall(digits):
        value = Decimal(number.replace(",", "")) * table["multiples"].get(unit, 1)
        found.add(f"{value.normalize():f}" + ("%" if sign or unit == "percent" else ""))
    return frozenset(found)


@cache
def _claims() -> dict[str, list[str]]:
    skills = sorted({skill for r in bundled_resumes() for skill in r.key_facts()["skills"]})
    # Single words, such as Word or Excel, are also ordinary ones. Their capitals give them away.
    listed = {**data_file("parity")["claims"], "skills": [name for name in skills if " " in name]}
    return {kind: list(map(_plain, claims)) for kind, claims in listed.items()}


def _names(text: str) -> Iterator[str]:
    """Words that may name something: capitals that no sentence explains, and listed skills."""
    for section in sections(text):
        for line in section.text.splitlines():
            if section.kind == "skills":
                yield from filter(str.isalpha, _WORD.findall(line.split(":", 1)[-1]))
                continue
            # A post's or a degree's line, or one of a word or two, does not open a sentence.
            is_entry = _YEAR.search(line) is not None or len(line.split()) < 3
            for sentence in _SENTENCE_END.split(line):
                words = [word for word in _WORD.findall(sentence) if word != "o"]  # a bullet
                for place, word in enumerate(words):
                    opens = place == 0 and word.istitle() and (len(words) > 12 or not is_entry)
                    if word[0].isalpha() and not word.islower() and not opens:
                        yield word
