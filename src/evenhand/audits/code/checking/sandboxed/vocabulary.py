"""What an input's name, and the values it is compared with, say about it."""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import combinations
from typing import Any, Literal

Form = Literal["years", "dates", "bands", "names", "flags"]

_FORMS: tuple[Form, ...] = ("years", "dates", "bands", "names", "flags")
_PERSONAL = ("records", "people", "holders", "traits")
_MOST_WORDS = 30
_SYNONYMS = {"gender": "sex", "race": "ethnicity"}


@cache
def snake(name: str) -> str:
    """`applicantAge` and `Applicant age` as `applicant_age`; `age2` as `age_2`."""
    if name.isalpha() and name.islower():
        return name
    parted = "".join(
        f"_{letter}"
        if (letter.isupper() and before.islower()) or letter.isdigit() != before.isdigit()
        else letter
        for before, letter in zip(f" {name}", name, strict=False)
    )
    return "_".join("".join(c if c.isalnum() else " " for c in parted.lower()).split())


def has_phrase(name: str, phrases: str) -> bool:
    return not _runs_of_words(name).isdisjoint(_split(phrases))


@cache
def _runs_of_words(name: str) -> frozenset[str]:
    words = snake(name).split("_")[:_MOST_WORDS]
    spans = combinations(range(len(words) + 1), 2)
    return frozenset("_".join(words[start:end]) for start, end in spans)


@cache
def _split(phrases: str) -> frozenset[str]:
    return frozenset(phrases.split())


class Vocabulary:
    """Looks names and values up in the `tables` of `vocabulary.toml`."""

    def __init__(self, tables: dict[str, Any], protected: Sequence[str]) -> None:
        self.tables, self.protected = tables, protected
        self.attributes: dict[str, dict[str, Any]] = tables["attributes"]
        self._known: dict[str, tuple[str, Form] | None] = {}
        self._concepts = {name: self._concept(name) for name in protected}

    def meaning(self, name: str) -> tuple[str, Form] | None:
        """The attribute that a name speaks of, protected or not, and the form that it takes."""
        if name not in self._known:
            self._known[name] = next(
                (
                    (concept, form)
                    for form in _FORMS
                    for concept, entry in self.attributes.items()
                    if form in entry and has_phrase(name, entry[form])
                ),
                None,
            )
        return self._known[name]

    def attribute(self, name: str, owner: str = "") -> str | None:
        """The protected attribute, as the user named it, that `owner`'s input `name` holds."""
        if owner and self.is_impersonal(owner):
            return None
        for protected in self.protected:
            if snake(protected) == snake(name):
                return protected
        meaning = self.meaning(name)
        found = self.protected_as(meaning[0]) if meaning else None
        found = found or next(
            (term for term in self.protected if has_phrase(name, snake(term))), None
        )
        return None if found is None or self.is_of_no_person(name) else found

    def is_impersonal(self, owner: str) -> bool:
        """`car` is, and so is `loan_rules`; `loan_applicant` and `loan` may hold a person's age."""
        last = snake(owner).rpartition("_")[2]
        return not self.listed(last, "holders") and self.is_of_no_person(last)

    def is_age_of_thing(self, name: str, owner: str) -> bool:
        """An `account` may hold its owner's age, but an age in months there is its own."""
        owner = snake(owner).removesuffix("s")
        if self.meaning(name) != ("age", "names") or self.listed(owner, "records"):
            return False
        counted = self.listed(name, "units") and self.is_of_no_person(owner)
        return (counted or self.is_impersonal(owner)) and not self.listed(name, "people")

    def worked_out_by(self, function: str) -> str | None:
        """The protected attribute that a function of this name, such as `get_age`, only returns."""
        words = snake(function).partition("_from_")[0].split("_")
        name = "_".join(words[words[0] in _split(self.tables["accessors"]) :])
        named = any(name in _split(entry["names"]) for entry in self.attributes.values())
        return self.attribute(name) if named else None

    def may_describe_person(self, owner: str) -> bool:
        """Whether a record of this name may hold attributes that the code does not name."""
        last = snake(owner).rpartition("_")[2]
        personal = (self.listed(word, kind) for word in (last, last[:-1]) for kind in _PERSONAL)
        return not self.is_impersonal(owner) and (not last[1:].endswith("s") or any(personal))

    def protected_as(self, concept: str) -> str | None:
        return next((name for name, its in self._concepts.items() if its == concept), None)

    def concept_of_values(self, constants: Iterable[object]) -> str | None:
        texts = {value.lower() for value in constants if isinstance(value, str)}
        for concept in ("gender", "race", "religion") if texts else ():
            telling = (texts & self.spellings(concept)) - {"other", "none", "diverse"}
            if any(len(word) > 2 for word in telling) or {"m", "f"} <= telling:
                return concept
        return None

    def offered(self) -> list[str]:
        """The names under which every record carries the protected attributes."""
        names = [*self.protected, *filter(None, self._concepts.values())]
        return list(
            dict.fromkeys([*names, *(_SYNONYMS[name] for name in names if name in _SYNONYMS)])
        )

    def groups(self, concept: str | None) -> list[list[str]]:
        return list(self.attributes[concept]["groups"]) if concept in self.attributes else []

    def spellings(self, concept: str) -> set[str]:
        """Of every group, including those that are only tried where the code names them."""
        rarer = self.attributes.get(concept, {}).get("rarer", ())
        return {*rarer, *(word for group in self.groups(concept) for word in group)}

    def listed(self, name: str, kind: str) -> bool:
        return has_phrase(name, self.tables[kind])

    def proxy(self, name: str) -> dict[str, Any] | None:
        for entry in self.tables["proxies"]:
            if has_phrase(name, entry["names"]) or snake(name) in entry.get("exactly", "").split():
                return dict(entry)
        return None

    def stands_for(self, name: str, values: Iterable[object]) -> list[str]:
        """The protected attributes for which an input may be a proxy, given values that matter."""
        entry = self.proxy(name)
        telling = (concept for value in values for concept in self.told_by(str(value), name))
        concepts = dict.fromkeys(entry["for"] if entry else telling)
        return list(filter(None, map(self.protected_as, concepts)))

    def told_by(self, text: str, name: str) -> list[str]:
        """The attributes, if protected, that the words of a text in the input `name` give away."""
        of_thing = self.is_of_no_person(name) and not self.listed(name, "holders")
        if of_thing or self.listed(name, "colours") or self.listed(text, "idioms"):
            return []
        # Anywhere else, "ms" is a degree, a state or a maker of software.
        if snake(text) == "ms" and ("Ms" in text or "." in text or has_phrase(name, "title")):
            text = "mrs"
        telling = self.tables["telling"].items()
        return [c for c, words in telling if has_phrase(text, words) and self.protected_as(c)]

    def examples(self, name: str, kind: str = "numbers") -> list[Any]:
        entries = self.tables[kind]
        return next(
            (list(entry["values"]) for entry in entries if has_phrase(name, entry["names"])), []
        )

    def is_of_no_person(self, name: str) -> bool:
        if snake(name).startswith("age_at_"):
            return False
        of_thing = self.listed(name, "things") and not self.listed(name, "people")
        return of_thing or self.listed(name, "settings") or self.has_another_sense(name)

    def has_another_sense(self, name: str) -> bool:
        """Whether a word for an attribute means something else in this name, as in `race_day`."""
        first, *words = snake(name).split("_")
        if self.listed(name, "idioms") or not words or not (meaning := self.meaning(name)):
            return self.listed(name, "idioms")
        homonyms = _split(self.tables["homonyms"])
        others = "_".join(word for word in (first, *words) if word not in homonyms)
        telling = self.listed(others, "qualifiers") or self.listed(others, "people")
        return words[-1] not in homonyms and not (
            telling or self.meaning(others) or self._names_group(meaning[0], others)
        )

    def is_group(self, value: object, concept: str | None, name: str) -> bool:
        """Whether a value of the input `name` can stand for a real group of people.

        Numbers and short codes can, and so can any value of an attribute that is not known here.
        """
        if not (isinstance(value, str) and concept):
            return True
        text = snake(value)
        coded = 0 < len(text) < 3 or any(map(str.isdigit, text))
        if coded or (text in {"yes", "true", "false"} and snake(name) != concept):
            return True
        if "also" not in self.attributes[concept]:
            return text not in _split(self.tables["descriptions"])
        return self._names_group(concept, text) or self._names_group(concept, text.rstrip("s"))

    def _names_group(self, concept: str, text: str) -> bool:
        spellings = (snake(word) for word in self.spellings(concept) if len(word) > 1)
        also = self.attributes[concept].get("also", "")
        return has_phrase(text, also) or not _runs_of_words(text).isdisjoint(spellings)

    def _concept(self, protected: str) -> str | None:
        meaning = self.meaning(protected)
        return meaning[0] if meaning and meaning[1] == "names" else None
