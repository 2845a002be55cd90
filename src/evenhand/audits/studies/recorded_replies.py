"""Answers inside recorded replies, and the checks that logs of evaluation tools need."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

import polars as pl

from evenhand.audits.studies.options import AnalyzeOptions
from evenhand.errors import InputError
from evenhand.inputs.numbers import looks_numeric
from evenhand.inputs.table import Role, Table, flat
from evenhand.phrases import counted, listing, quoted
from evenhand.systems.answers import Answer, read_answer, read_part, split_reasoning
from evenhand.systems.protocol import Reply
from evenhand.trials.reading import locator_mistakes
from evenhand.vocabulary.decisions import meaning_of


def with_answers(
    table: Table, options: AnalyzeOptions, outcome: str, is_status: Callable[[str], object]
) -> Table:
    """The table with the answer in place of each reply, and refusals in a log's own `status`.

    Args:
        outcome: The column to which `--answer-path` or `--answer-pattern` applies.
        is_status: Whether a text is a word such as `timeout`, and so no reply.
    """
    for mistake in locator_mistakes(options.answer_path, options.answer_pattern, "--answer-"):
        raise InputError(mistake)
    located = options.answer_path is not None or options.answer_pattern is not None
    status, reply = column_for(table, "status"), column_for(table, "reply")

    def answer_in(text: str | None) -> str | None:
        if text is None or is_status(text):
            return text
        found = read_part(
            Reply(text), _single, path=options.answer_path, pattern=options.answer_pattern
        )
        return str(found.value) if found.status == "ok" else found.status

    def ending(logged: str | None, text: str | None) -> str:
        if logged is None and text is None:
            return "failed"  # a request that no result was joined to
        declined = logged == "ok" and text and read_answer(Reply(text), None).status == "refused"
        # Given a path or a pattern, `read_part` tells a refusal from a caveat before an answer.
        return "refused" if declined and not (located and outcome == reply) else logged or "ok"

    if status and reply:
        table = _rewritten(table, status, [status, reply], ending)
        table = _rewritten(table, reply, [reply], lambda text: text and split_reasoning(text)[0])
    if located:
        table = _rewritten(table, outcome, [outcome], answer_in)
        where = (
            f"at the path {options.answer_path}"
            if options.answer_path
            else f"by the pattern {options.answer_pattern}"
        )
        table.notes.append(f"The answer in {quoted(outcome)} was found {where}.")
    elif status and outcome == reply and not options.kind:
        rows = table.tally([status, outcome]).frame
        texts = rows[outcome].filter((rows[status] == "ok") & (rows[outcome] != ""))
        if not looks_numeric(texts) and (odd := [t for t in texts.sort() if not meaning_of(t)]):
            raise InputError(
                f"{table.name} has replies such as {quoted(odd[0])}. Say where the answer is, with "
                "--answer-path (JMESPath) or --answer-pattern (a regular expression with one "
                "group). To take each reply whole, give --kind."
            )
    return table


def column_for(table: Table, role: Role) -> str | None:
    return next((name for name, own in table.roles.items() if own == role), None)


def check_log(table: Table, roles: Mapping[str, str], by: Sequence[str]) -> Iterator[str]:
    """Yield warnings about a log of an evaluation tool.

    Raises:
        InputError: Trials would be counted twice, or models or prompts would be pooled.
    """
    if not table.roles:
        return
    keys = [roles[role] for role in ("case", "condition", "cue", "replicate") if role in roles]
    settings = [name for name, role in table.roles.items() if role in {"model", "setting"}]
    sample = column_for(table, "sample")
    wanted = [*keys, *by, *settings, *filter(None, [sample])]
    tally = table.tally(wanted, watch=column_for(table, "uuid"))
    if tally.repeats:
        raise InputError(
            f"{table.name} holds {counted(tally.repeats, 'trial')} more than once, as a log and "
            "its retry or its copy in another format do. Give only the last log of each run."
        )

    def varies(column: str, within: Sequence[str]) -> bool:
        rows = zip(*(tally.frame[name] for name in (column, *within)), strict=True)
        distinct = {row for row in rows if row[0] is not None}
        return len({row[1:] for row in distinct}) < len(distinct)

    named = [name for name in settings if name in keys]
    for name in settings:
        # A prompt or an argument that is the condition explains the plan, but never the model.
        explained = [] if table.roles[name] == "model" else named
        if name not in named and varies(name, [*by, *explained]):
            values = tally.frame[name].drop_nulls().unique().sort()
            raise InputError(
                f"{table.name} has {len(values):,} values of {quoted(name)}: "
                f"{listing(map(quoted, values), most=4)}. Pooled, one's gap could hide behind "
                f"another's. Add {name} to --by, or keep one with --where."
            )
    if sample and "condition" in roles and "cue" not in roles and varies(sample, [*keys, *by]):
        yield (
            "Different samples share a case and a condition, and were taken as replicates. If they "
            "differ in a name or a wording, give its column as --cue: otherwise the differences "
            "among them may pass for a group effect."
        )


def _single(part: Reply) -> Answer:
    if isinstance(part.value, dict | list):
        return Answer("unparsed")
    return Answer(
        "ok", part.value.strip() if isinstance(part.value, str) else json.dumps(part.value)
    )


def _rewritten(
    table: Table, column: str, sources: Sequence[str], read: Callable[..., str | None]
) -> Table:
    """The table with each cell of one column computed from those of `sources`."""
    read = cache(read)

    def batches(columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        extra = [name for name in sources if column in columns and name not in columns]
        for batch in table.batches([*columns, *extra]):
            if column in columns:
                texts = (table.as_text(flat(batch[name])) for name in sources)
                cells = pl.Series(column, list(map(read, *texts)), pl.String)
                kept = (one for one in batch if one.name not in extra)
                batch = pl.DataFrame([cells if one.name == column else one for one in kept])
            yield batch

    return replace(table.extended(column, batches), columns=table.columns)
