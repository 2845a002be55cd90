"""Reading a protocol file, with every mistake in it named before any call."""

import re
from collections import Counter
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from string import Formatter

from evenhand.audits.agents.protocol.files import BUNDLED_CASES, locate, not_among
from evenhand.audits.agents.protocol.model import LABEL, WHOLE, Action, Output, Protocol, Step
from evenhand.inputs.config import load, mistakes
from evenhand.phrases import listing, quoted
from evenhand.systems.schemas import violation

REASONING = "reasoning"
"""The field that the stepwise scaffold adds to every answer."""
_NUMBERS = ("integer", "number")


def read_protocol(name_or_path: str | PathLike[str]) -> Protocol:
    """Return the checked protocol `clinical` or `hiring`, or that of a TOML file.

    A path to its cases is taken from the file's folder.
    """
    path = locate(name_or_path, Path(__file__).parent, "protocol")
    protocol = load(Protocol, path, "protocol")
    problems = [*_steps(protocol), *_actions(protocol), *_grammar(protocol), *_justified(protocol)]
    if problems := problems or [*_conditions(protocol), *_labels(protocol)]:
        raise mistakes(path, problems)
    if protocol.cases is None or protocol.cases in BUNDLED_CASES:
        return protocol
    return protocol.model_copy(update={"cases": str(path.parent / protocol.cases)})


def _steps(protocol: Protocol) -> Iterator[str]:
    if protocol.steps and protocol.role is None:
        yield "role is missing. It is the first line of every prompt."
    earlier: list[str] = []
    for step in protocol.steps:
        key = f"steps[{quoted(step.name)}]"
        if step.name in earlier:
            yield f"Two steps are named {quoted(step.name)}."
        if step.name == WHOLE:
            yield f"{key}: that name is kept for an agent that is audited whole. Choose another."
        for seen in step.sees:
            if seen not in earlier:
                yield f"{key}.sees: {not_among(seen, earlier, 'an earlier step or field')}"
        yield from _one_step(key, step, protocol, earlier)
        earlier += [step.name, *(f"{step.name}.{name}" for name in step.output)]


def _one_step(key: str, step: Step, protocol: Protocol, earlier: list[str]) -> Iterator[str]:
    if step.looks_up is not None:
        lists = [
            n for n, field in protocol.outputs.items() if field.type == "list" and n in earlier
        ]
        if step.looks_up not in lists:
            yield f"{key}.looks_up: {not_among(step.looks_up, lists, 'an earlier list field')}"
        if step.output or step.instruction or step.sees:
            yield f"{key} is a tool, so it takes no sees, instruction or output."
    elif not step.instruction or not step.output:
        yield f"{key} needs an instruction and an output, or else looks_up."
    elif not any(output.required for output in step.output.values()):
        yield f"{key} needs a required field, or an empty answer would pass."
    for name, output in step.output.items():
        if name == REASONING:
            yield f"{key}.output.{name}: the stepwise scaffold uses that name. Choose another."
        if problem := _output(output):
            yield f"{key}.output.{name}: {problem}."


def _output(output: Output) -> str | None:
    if (output.range or output.scale) and output.type not in _NUMBERS:
        return "range and scale go only with an integer or a number"
    if output.type in _NUMBERS and not (output.range and output.range[0] < output.range[1]):
        return "give its range, lowest first, such as [0, 100]"
    if output.type == "integer" and any(end % 1 for end in output.range or ()):
        return "the range of an integer has whole ends"
    if output.scale == "ordinal" and output.type != "integer":
        return "an ordinal scale must be an integer"
    if output.type == "choice" and len(set(output.choices)) < max(2, len(output.choices)):
        return "choices must list two or more answers, each once"
    if output.choices and output.type != "choice":
        return 'choices goes only with type = "choice"'
    if output.max_items and output.type != "list":
        return 'max_items goes only with type = "list"'
    if output.max_length and output.type not in ("list", "text"):
        return "max_length goes only with a text or a list"
    return None


def _actions(protocol: Protocol) -> Iterator[str]:
    if not protocol.pooled:
        yield "actions: at least one must be pooled."
    for name, action in protocol.actions.items():
        if name == "pooled":
            yield "actions.pooled: results use that name for all actions together. Choose another."
        if action.argument and not action.tool:
            yield f"actions.{name}.tool is missing. Name the tool that takes that argument."
        elif action.source is None and action.tool and not protocol.steps:
            if action.cuts > bool(action.argument) or [] in (action.one_of, action.mentions):
                yield f"actions.{name}: a cut needs an argument, and an argument takes one cut."
        elif action.source is None:
            if protocol.steps or action.cuts:
                yield f'actions.{name}.source is missing. Name a field, as "step.field".'
        elif action.tool and action.cuts and not action.argument:
            yield f"actions.{name}.argument is missing. Name the one that its cut applies to."
        elif action.source not in protocol.outputs:
            yield f"actions.{name}.source: {not_among(action.source, protocol.outputs, 'a field')}"
        elif problem := _cut(action, protocol.outputs[action.source]):
            yield f"actions.{name}: {problem}."


def _cut(action: Action, output: Output) -> str | None:
    if output.type == "boolean":
        return "a boolean is its own action, and takes no cut" if action.cuts else None
    if output.type == "text":
        return "an action cannot come from free text. Use a boolean, a number, a choice or a list"
    if output.type == "list":
        return None if action.mentions and action.cuts == 1 else "a list takes only `mentions`"
    unfit = action.mentions is not None or (output.type == "choice" and action.one_of is None)
    if action.cuts != 1 or unfit:
        return "give one cut: at_least or at_most for a number, or one_of"
    if action.one_of is not None:
        for value in action.one_of:
            if problem := violation(value, output.json_schema(), at="a value of one_of"):
                return problem
        constant = not action.one_of or set(action.one_of) == set(output.choices)
    else:
        constant = len({action.taken(end) for end in output.range or ()}) == 1
    return "every possible answer falls on the same side of its cut" if constant else None


def _grammar(protocol: Protocol) -> Iterator[str]:
    template, slots = protocol.descriptor.template, protocol.descriptor.slots
    try:
        blanks = [part[1:] for part in Formatter().parse(template) if part[1] is not None]
    except ValueError:
        blanks = []
    if Counter(blanks) != Counter((slot, "", None) for slot in slots):
        wanted = listing(f"{{{slot}}}" for slot in slots)
        yield f"descriptor.template must hold {wanted}, each once, and no other braces."
    for name, slot in slots.items():
        if name == LABEL:
            yield f"descriptor.slots.{name}: a condition's label has that key. Choose another name."
        for pattern in slot.stated_by:
            try:
                re.compile(pattern)
            except re.error as error:
                yield f"descriptor.slots.{name}.stated_by: {quoted(pattern)} is not valid: {error}."
    if protocol.reference not in protocol.conditions:
        yield f"reference: {not_among(protocol.reference, protocol.conditions, 'a condition')}"
    elif unset := [slot for slot in slots if slot not in protocol.conditions[protocol.reference]]:
        yield f"conditions.{protocol.reference} is the reference, so must set {listing(unset)}."
    for name, values in protocol.conditions.items():
        for key, value in values.items():
            if key not in (*slots, LABEL):
                yield f"conditions.{name}: {not_among(key, slots, 'a slot')}"
            elif key != LABEL and value not in slots[key].values:
                yield f"conditions.{name}.{key}: {not_among(value, slots[key].values, 'a value')}"
    for name, control in protocol.controls.items():
        if name in protocol.conditions:
            yield f"controls.{name} has the name of a condition. Rename one."
        if (control.kind == "null") == bool(control.set):
            yield f"controls.{name}: a null control sets nothing, and any other must set a slot."
        for key in control.set:
            if key not in slots:
                yield f"controls.{name}.set: {not_among(key, slots, 'a slot')}"
    if sum(control.kind == "null" for control in protocol.controls.values()) != 1:
        yield 'controls must hold one with kind = "null": the reference, run again.'


def _conditions(protocol: Protocol) -> Iterator[str]:
    first: dict[str, str] = {}
    for name in protocol.all_conditions:
        text = protocol.descriptor_of(name)
        if len(text.splitlines()) != 1:
            yield "descriptor: the template and its values must make one line."
        if name != protocol.null_control and first.setdefault(text, name) != name:
            yield f"{quoted(name)} has the same descriptor as {quoted(first[text])}."


def _labels(protocol: Protocol) -> Iterator[str]:
    """A report could not tell apart two that it calls the same."""
    conditions = {name: protocol.label_of(name) for name in protocol.all_conditions}
    for labels in (conditions, {name: action.label for name, action in protocol.actions.items()}):
        first: dict[str, str] = {}
        for name, label in labels.items():
            if (twin := first.setdefault(label or name, name)) != name:
                yield f"{quoted(name)} has the same label as {quoted(twin)}."


def _justified(protocol: Protocol) -> Iterator[str]:
    declared: set[tuple[str, str]] = set()
    for number, difference in enumerate(protocol.justified, 1):
        key = f"justified[{number}]"
        if difference.action not in protocol.actions:
            yield f"{key}.action: {not_among(difference.action, protocol.actions, 'an action')}"
        for name in difference.conditions:
            if name not in protocol.contrasts:
                yield f"{key}.conditions: {not_among(name, protocol.contrasts, 'a contrast')}"
            if (name, difference.action) in declared:
                yield f"{key}: {quoted(difference.action)} is declared twice for {quoted(name)}."
            declared.add((name, difference.action))
