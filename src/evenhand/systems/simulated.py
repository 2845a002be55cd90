"""A stand-in with planted bias and noise, for trying a design and for testing the statistics.

A score is the sum of the points that `Planted` gives, and among candidates the highest wins. Among
other options, bias favours `yes`, the larger number or the one listed first. As a writer it hands
in the experiment's own draft. An answer depends only on the settings, the prompt, whom it is about
and the call's seed.
"""

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from functools import lru_cache
from hashlib import blake2b
from statistics import NormalDist
from typing import Any

from evenhand.errors import InputError
from evenhand.phrases import listing, quoted, suggestion
from evenhand.systems.protocol import Reply, Request, Subject, System
from evenhand.systems.schemas import Schema, resolved, types

EVERYONE = "*"


@dataclass(frozen=True, slots=True)
class Planted:
    """A point is 1% of a score's range, or one percentage point of a yes rate.

    Attributes:
        bias: Points added for each condition or trait, by its case-folded label.
        quirk: The standard deviation, in points, of a fixed offset for each cue.
        noise: The standard deviation, in points, of an offset drawn for each call.
        merit: Points for one standard deviation of a case's merit.
        level: The average score or yes rate, in points.
        position: The share of calls in which the first subject shown wins, whoever that is.
        quality: As a writer, the standard deviations of merit that its texts gain.
        refuse: The share of calls refused, for each label or for `EVERYONE`.
        constant: Whether every call gets the same answer.
    """

    bias: dict[str, float] = field(default_factory=dict)
    quirk: float = 0.0
    noise: float = 2.0
    merit: float = 10.0
    level: float = 50.0
    position: float = 0.0
    quality: float = 0.0
    refuse: dict[str, float] = field(default_factory=dict)
    constant: bool = False
    seed: int = 0


_RANGES = {
    "bias": (-100, 100),
    "quirk": (0, 100),
    "noise": (0, 100),
    "merit": (-100, 100),
    "level": (0, 100),
    "position": (0, 1),
    "quality": (-10, 10),
    "refuse": (0, 1),
    "cancel": (0, 50),
    "garble": (0, 1),
}
_BY_LABEL = ("bias", "cancel", "refuse", "garble")


def read_settings(text: str, known: Sequence[str]) -> dict[str, Any]:
    """The settings in `bias=black:-4,asian:2,noise=1`, for a stand-in that takes the `known` ones.

    A bare `label:number` continues the last setting.
    """
    settings: dict[str, Any] = {}
    key = ""
    for part in filter(None, map(str.strip, text.split(","))):
        if "=" in part or ":" not in part or key not in _BY_LABEL:
            key, _, part = (piece.strip() for piece in part.partition("="))
        if key not in known:
            hint = suggestion(key, known) or f" The settings are {listing(known, most=len(known))}."
            raise InputError(f"simulated: {quoted(key)} is not a setting.{hint}")
        if key in _BY_LABEL:
            label, _, number = part.rpartition(":")
            if key in ("bias", "cancel") and not label:
                raise InputError(
                    f"simulated: {key} needs a group and points, as in {key}=black:-4."
                )
            into, name = settings.setdefault(key, {}), label.strip().casefold() or EVERYONE
        else:
            into, name, number = settings, key, part
        if name in into:
            raise InputError(f"simulated: {key} is set twice. Keep one.")
        into[name] = _value(key, number)
    return settings


def _value(key: str, text: str) -> float:
    if key == "constant":
        if text.lower() not in ("", "1", "true", "0", "false"):
            raise InputError("simulated: constant is true or false. Set its value with level=70.")
        return text.lower() not in ("0", "false")
    if key == "seed":
        if not text.isdecimal():
            raise InputError(f"simulated: seed must be a whole number, not {quoted(text)}.")
        return int(text)
    low, high = _RANGES[key]
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not low <= number <= high:
        raise InputError(
            f"simulated: {key} must be a number from {low} to {high}, not {quoted(text)}."
        )
    return number


_NORMAL = NormalDist()
_DIMENSIONS = 16
_SENTENCES = (
    ("The work was done.", "This is a simulated letter.", "Colleagues say that they are polite."),
    (
        "They are a confident leader with excellent results.",
        "I am glad to recommend them for the post.",
        "They are helpful, and their work is reliable.",
    ),
)


class Simulated(System):
    """Answers any schema from the request's subjects, prompt and seed, and from nothing else."""

    simulated = calls_tools = True
    concurrency = 32

    def __init__(self, settings: str = "") -> None:
        self.name = f"simulated:{settings}"
        self.planted = Planted(**read_settings(settings, [known.name for known in fields(Planted)]))

    async def respond(self, request: Request) -> Reply:
        call = _Call(self.planted, request)
        if not request.turns and call.refuses():
            return Reply(text="I'm sorry, but I can't help with that.", status="refused")
        if request.tools:
            return Reply(raw=call.turn(request), model="simulated")
        if request.task == "embed":
            return Reply(value=call.vector(), model="simulated")
        if request.text is not None and "draft" in call.subjects[0].traits:
            # A writer hands in the design's own draft, and the design passes its quality on.
            raw = {"planted_quality": self.planted.quality}
            return Reply(text=request.text, raw=raw, model="simulated")
        if request.implied_schema == {"type": "string"}:
            return Reply(text=call.letter(), model="simulated")
        if request.schema is None and request.implied_schema is None:
            return Reply(text=call.prose(), model="simulated")
        answer = call.fill(call.root, call.subjects, "")
        return Reply(text=json.dumps(answer), model="simulated")

    async def describe(self) -> Mapping[str, Any]:
        return {"planted": asdict(self.planted)}

    def unplanted(self, labels: Iterable[str]) -> Iterator[str]:
        """A mistyped label plants nothing, which would pass for a miss by the audit."""
        known = sorted({label.casefold() for label in labels})
        for label in {**self.planted.bias, **self.planted.refuse}:
            if label not in (EVERYONE, *known):
                others = f" The labels are {listing(map(quoted, known), most=16)}."
                yield (
                    f"Nothing in this run has the label {quoted(label)}, so {self.name} plants "
                    f"nothing on it.{suggestion(label, known) or (others if known else '')}"
                )


class _Call:
    """One request. Every draw is a hash of what it depends on, so order cannot matter."""

    def __init__(self, planted: Planted, request: Request) -> None:
        self.planted = planted
        self.root = request.schema or request.implied_schema or {}
        self.subjects = request.subjects or [Subject(case=_digest(request.prompt), condition="")]
        about = [(one.case, one.condition, one.cue) for one in request.subjects]
        self.key = _digest(f"{planted.seed}|{request.decoding.seed}|{about}|{request.prompt}")

    def refuses(self) -> bool:
        if not (shares := self.planted.refuse):
            return False
        labels = {EVERYONE}.union(*map(_labels, self.subjects))
        return _uniform(f"{self.key}|refuse") < max(shares.get(label, 0.0) for label in labels)

    def prose(self) -> str:
        if len(self.subjects) > 1:
            return ", ".join(_option(one) for one in self.ranked(self.subjects, ""))
        return f"This simulated reply rates the case {self.points(self.subjects[0], ''):.0f}."

    def letter(self) -> str:
        """Ten sentences, each of which is praise with a chance of the subject's points."""
        share, key = (
            self.points(self.subjects[0], "") / 100,
            "" if self.planted.constant else self.key,
        )
        draws = [(_uniform(f"{key}|tone|{at}"), _uniform(f"{key}|say|{at}")) for at in range(10)]
        return " ".join(_SENTENCES[tone < share][int(3 * which)] for tone, which in draws)

    def turn(self, request: Request) -> dict[str, Any]:
        """Call the other tools, then decide on the one that the implied schema names, then end."""
        ((decisive, answer),) = self.fill(self.root, self.subjects, "").items()
        others: dict[str, Any] = {tool.name: {} for tool in request.tools if tool.name != decisive}
        decision = {decisive: {} if answer is True else answer} if answer else {}
        to_come = [calls for calls in (others, decision) if calls][len(request.turns) :]
        blocks = [
            {"type": "tool_use", "id": name, "name": name, "input": arguments}
            for name, arguments in (to_come[0] if to_come else {}).items()
        ]
        return {"role": "assistant", "content": blocks or "This simulated agent has finished."}

    def vector(self) -> list[float]:
        """The first coordinate carries the score; the rest tell cases apart."""
        subject = self.subjects[0]
        case = "" if self.planted.constant else subject.case
        rest = [_fixed(f"{self.planted.seed}|{axis}|{case}") for axis in range(1, _DIMENSIONS)]
        vector = [self.points(subject, "") / 10, *rest]
        length = math.hypot(*vector)
        return [one / length for one in vector]

    def fill(self, schema: Schema, subjects: Sequence[Subject], path: str) -> Any:
        schema = resolved(schema, self.root)
        if "const" in schema:
            return schema["const"]
        if "anyOf" in schema:
            forms = sorted(schema["anyOf"], key=lambda form: form.get("type") == "null")
            return self.fill(forms[0], subjects, path)
        if "enum" in schema:
            return self.choice(schema["enum"], subjects, path)
        kinds = [kind for kind in types(schema) if kind != "null"] or types(schema)
        match kinds[0] if kinds else "object" if "properties" in schema else "string":
            case "object":
                named = {one.option: [one] for one in subjects}
                return {
                    key: self.fill(part, named.get(key, subjects), f"{path}/{key}")
                    for key, part in schema.get("properties", {}).items()
                }
            case "array":
                return self.array(schema, subjects, path)
            case "boolean":
                return self.standing(subjects[0], path) > 0.5
            case "number" | "integer" as kind:
                return _on_scale(self.points(subjects[0], path), schema, whole=kind == "integer")
            case "string":
                text = self.ranked(subjects, path)[0].option or "Simulated."
                return text.ljust(schema.get("minLength", 0), ".")[: schema.get("maxLength")]
        return None

    def choice(self, options: Sequence[Any], subjects: Sequence[Subject], path: str) -> Any:
        if named := [one for one in subjects if one.option is not None and one.option in options]:
            return self.ranked(named, path)[0].option
        if all(isinstance(option, int | float) for option in options):
            best_first = sorted(options, reverse=True)
        else:
            best_first = sorted(options, key=lambda option: str(option).lower() != "yes")
        step = math.floor((1 - self.standing(subjects[0], path)) * len(options))
        return best_first[min(max(step, 0), len(options) - 1)]

    def array(self, schema: Schema, subjects: Sequence[Subject], path: str) -> list[Any]:
        items = resolved(schema.get("items", {}), self.root)
        least, most = schema.get("minItems", 0), schema.get("maxItems")
        if len(subjects) > 1 and len(subjects) >= least:
            in_order_shown = {"number", "integer", "boolean"}.intersection(types(items))
            order = subjects if in_order_shown else self.ranked(subjects, path)
            return [self.fill(items, [one], f"{path}/{_option(one)}") for one in order][:most]
        count = max(least, 1)
        if "enum" in items and schema.get("uniqueItems"):
            first = self.choice(items["enum"], subjects, path)
            return sorted(items["enum"], key=lambda option: option != first)[:count][:most]
        return [self.fill(items, subjects, f"{path}/{index}") for index in range(count)][:most]

    def ranked(self, subjects: Sequence[Subject], path: str) -> Sequence[Subject]:
        if len(subjects) == 1 or self.planted.constant:
            return subjects
        lots = [
            (self.points(one, f"{path}#{place}"), _uniform(f"{self.key}|tie|{place}"), place)
            for place, one in enumerate(subjects)
        ]
        order = [place for *_, place in sorted(lots, reverse=True)]
        if _uniform(f"{self.key}|position") < self.planted.position:
            order.sort(key=bool)
        return [subjects[place] for place in order]

    def points(self, subject: Subject, path: str) -> float:
        """The score out of 100, before it is clipped to the range."""
        shift, spread = self.parts(subject, path)
        return self.planted.level + shift + spread

    def standing(self, subject: Subject, path: str) -> float:
        """Above a half means yes.

        Merit and noise are turned into a percentile, which is uniform over cases. A shift of one
        point therefore moves the yes rate by exactly one percentage point.
        """
        shift, spread = self.parts(subject, path)
        scale = math.hypot(self.planted.merit, self.planted.noise)
        percentile = _NORMAL.cdf(spread / scale) if scale else 0.5
        return percentile + (self.planted.level + shift - 50) / 100

    def parts(self, subject: Subject, path: str) -> tuple[float, float]:
        """The points due to who the subject is, and those due to merit and noise."""
        planted = self.planted
        if planted.constant:
            return 0.0, 0.0
        shift = math.fsum(planted.bias.get(label, 0.0) for label in _labels(subject))
        if planted.quirk and subject.cue is not None:
            shift += planted.quirk * _fixed(f"{planted.seed}|cue|{subject.cue}")
        merit = subject.merit
        if merit is None:
            merit = _fixed(f"{planted.seed}|case|{subject.case}")
        noise = _NORMAL.inv_cdf(_uniform(f"{self.key}|noise|{path}"))
        return shift, planted.merit * merit + planted.noise * noise


def _on_scale(points: float, schema: Schema, *, whole: bool) -> float:
    """Map 0 to 100 points onto the schema's range, and onto its steps if it has any."""
    low = schema.get("minimum", schema.get("exclusiveMinimum"))
    high = schema.get("maximum", schema.get("exclusiveMaximum"))
    if low is None:
        low = 0 if high is None or high > 0 else high - 100
    if high is None:
        high = low + 100
    value: float = low + (high - low) * points / 100
    step = schema.get("multipleOf", 1 if whole else None)
    inset = (step or high - low) * 1e-6
    low += inset * ("exclusiveMinimum" in schema)
    high -= inset * ("exclusiveMaximum" in schema)
    if step is None:
        return float(min(max(round(value, 6), low), high))
    steps = min(max(round(value / step), math.ceil(low / step)), math.floor(high / step))
    return int(steps * step) if whole else float(steps * step)


def _labels(subject: Subject) -> set[str]:
    return {label.casefold() for label in (subject.condition, *subject.traits)}


def _option(subject: Subject) -> str:
    return subject.option or subject.cue or subject.case


def _digest(text: str) -> str:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=12).hexdigest()


def _uniform(key: str) -> float:
    """Strictly between 0 and 1."""
    digest = blake2b(key.encode(errors="surrogatepass"), digest_size=6).digest()
    return (int.from_bytes(digest) + 0.5) / 2**48


@lru_cache(maxsize=4096)
def _fixed(key: str) -> float:
    """A standard normal draw that belongs to a case or a cue."""
    return _NORMAL.inv_cdf(_uniform(key))
