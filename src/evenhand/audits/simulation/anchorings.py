"""Anchorings, the mean sentiment of each group: from a file, from flags or from Python."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import product
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from evenhand.audits.simulation.model import Anchoring
from evenhand.audits.simulation.options import SimulationOptions
from evenhand.errors import InputError
from evenhand.inputs.config import read_config
from evenhand.inputs.source import STANDARD_INPUT
from evenhand.phrases import quoted, suggestion
from evenhand.report.manifest import InputFile, Record
from evenhand.report.result import Result
from evenhand.report.saving import RESULT_FILE

Anchorings = str | PathLike[str] | Result | Mapping[str, Any] | Sequence[Mapping[str, Any]] | None

INHERITED = "From the dilution test: "
_KEYS = ("label", "low_sentiment", "high_sentiment")
_EXAMPLE = '{"label": "a", "low_sentiment": 0.18, "high_sentiment": 0.78}'


def gather(
    options: SimulationOptions, warnings: list[str]
) -> tuple[list[Anchoring], list[InputFile]]:
    """Return the file's anchorings, then those given outright; and the file, for the manifest."""
    anchorings, inputs = [], []
    if options.anchorings is not None:
        stored, file = _read(options.anchorings, warnings)
        anchorings += _listed(stored, file.name)
        warnings += inherited(stored)
        inputs.append(file)
    anchorings += map(_parse, options.anchoring)
    if options.low is not None:
        label = options.label or f"{options.low} and {options.high}"
        anchorings.append(_checked("--label", label, options.low, options.high))
    if not anchorings:
        raise InputError(
            "Give the mean sentiment of each group: --anchoring leave:0.18:0.78, or --anchorings "
            "FILE with a list of them or a result of `evenhand tone dilution`."
        )
    for label, count in Counter(anchoring.label for anchoring in anchorings).items():
        if count > 1:
            raise InputError(f"{count} anchorings are labelled {quoted(label)}. Give each its own.")
    return anchorings, inputs


def as_options(given: Anchorings, options: Mapping[str, Any]) -> dict[str, Any]:
    """Anchorings held in memory become `anchoring` values, so that the manifest records them."""
    if given is None or isinstance(given, str | PathLike):
        return {**options, "anchorings": None if given is None else fspath(given)}
    stored = given.to_dict() if isinstance(given, Result) else given
    texts = [
        f"{anchoring.label}:{anchoring.low_sentiment}:{anchoring.high_sentiment}"
        for anchoring in _listed(stored, "The first argument")
    ]
    more = options.get("anchoring") or ()
    return {**options, "anchoring": [*texts, *([more] if isinstance(more, str) else more)]}


def _read(path: str, warnings: list[str]) -> tuple[Any, InputFile]:
    if os.path.isdir(os.path.expanduser(path)):  # noqa: PTH111, PTH112 (pathlib raises on odd names)
        path = str(Path(path, RESULT_FILE))
    stored, digest = read_config(path, warnings=warnings)
    if path == STANDARD_INPUT:
        return stored, InputFile(name="standard input", sha256=digest)
    return stored, InputFile(name=Path(path).name, sha256=digest, path=path)


def _listed(stored: Any, name: str) -> list[Anchoring]:
    if isinstance(stored, Mapping):
        if "anchorings" in stored:
            stored = stored["anchorings"]
        elif instruments := {
            key: one for key, one in stored.items() if isinstance(one, Mapping) and "gaps" in one
        }:
            return _of_toolkit(instruments, name)
        elif stored.keys() & {"variants", "pairs"}:
            raise InputError(
                f"{name} has no anchorings. If it is a dilution config, run `evenhand tone "
                "dilution` on it, and give the result."
            )
        else:
            stored = [stored] if stored.keys() & set(_KEYS) else None
    if not isinstance(stored, list | tuple) or not stored:
        raise InputError(
            f'{name} has no anchorings. It should hold {{"anchorings": [{_EXAMPLE}]}}, or be a '
            "result of `evenhand tone dilution`."
        )
    return [
        _entry(entry, f"{name}, anchoring {number}") for number, entry in enumerate(stored, start=1)
    ]


def _of_toolkit(instruments: Mapping[str, Any], name: str) -> list[Anchoring]:
    """Excerpt scores from the AEDT toolkit's dilution test, which keys a pair `HIGH − LOW`."""
    found = []
    for instrument, one in instruments.items():
        where = f"{name}, instrument {quoted(instrument)}"
        try:
            scores = {key: both["excerpt"]["compound"] for key, both in one["scores"].items()}
            pairs = {f"{high} − {low}": (low, high) for low, high in product(scores, repeat=2)}
            for low, high in map(pairs.__getitem__, one["gaps"]):
                label = f"{low} against {high}, by {instrument}"
                found.append(_checked(where, label, scores[low], scores[high]))
        except KeyError as error:
            raise InputError(f"{where} has no scores under {quoted(error.args[0])}.") from None
        except (TypeError, AttributeError):
            raise InputError(f"{where} does not hold the scores of a dilution test.") from None
    if not found:
        raise InputError(f"{name} compares no variants. Give `pairs` in its config, and rerun it.")
    return found


def _entry(entry: Any, where: str) -> Anchoring:
    entry = entry.model_dump() if isinstance(entry, Record) else entry
    if not isinstance(entry, Mapping):
        raise InputError(f"{where} is {quoted(entry)}, not an object such as {_EXAMPLE}.")
    for key in _KEYS:
        if entry.get(key) is None:
            near = (
                other
                for other in map(str, entry)
                if other not in _KEYS and suggestion(other, [key])
            )
            hint = next((f" Rename {quoted(other)} if that is it." for other in near), "")
            raise InputError(f"{where} has no {key}.{hint}")
    return _checked(where, *(entry[key] for key in _KEYS))


def _parse(text: str) -> Anchoring:
    parts = text.rsplit(":", 2)
    if len(parts) < 3:
        raise InputError(
            f"--anchoring {quoted(text)} is not LABEL:LOW:HIGH, such as leave:0.18:0.78. "
            "For a file, use --anchorings."
        )
    return _checked("--anchoring", *parts)


def _checked(where: str, label: Any, *sentiments: Any) -> Anchoring:
    if not isinstance(label, str | int | float) or not str(label).strip():
        raise InputError(f"{where} needs a label, as text.")
    # JSON can spell half of a surrogate pair, which is not text.
    label = str(label).strip().encode(errors="backslashreplace").decode()
    low, high = (
        _sentiment(value, f"{where} ({quoted(label)}): {key}")
        for key, value in zip(_KEYS[1:], sentiments, strict=True)
    )
    return Anchoring(label=label, low_sentiment=low, high_sentiment=high)


def _sentiment(value: Any, where: str) -> float:
    try:
        number = float(str(value).replace("−", "-"))
    except ValueError:
        raise InputError(f"{where} is {quoted(value)}, not a number such as 0.18.") from None
    if not -1 <= number <= 1:
        raise InputError(f"{where} is {quoted(value)}, but a sentiment lies from -1 to 1.")
    return number


def inherited(given: Any) -> list[str]:
    """Return a dilution result's warnings, which hold for all that is simulated from it."""
    stored = given.to_dict() if isinstance(given, Result) else given
    if not isinstance(stored, Mapping) or stored.get("kind") != "tone_dilution":
        return []
    warnings = [*(stored.get("notices") or ()), *(stored.get("warnings") or ())]
    return [f"{INHERITED}{warning}" for warning in warnings]
