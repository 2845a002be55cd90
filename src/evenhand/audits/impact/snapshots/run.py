"""`snapshot`: give a log a column of inferred groups, and audit it."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from evenhand.audits import Audit
from evenhand.audits.impact.log import Notes
from evenhand.audits.impact.log.outcomes import SELECTED, TIED
from evenhand.audits.impact.log.records import Log
from evenhand.audits.impact.log.roles import choose_roles, header_words
from evenhand.audits.impact.options import AuditOptions, LogOptions
from evenhand.audits.impact.readings import examine
from evenhand.audits.impact.report.findings import findings
from evenhand.audits.impact.report.headline import audit_key_points, audit_warnings
from evenhand.audits.impact.report.memo import memo_document
from evenhand.audits.impact.run import corrected
from evenhand.audits.impact.snapshots import report
from evenhand.audits.impact.snapshots.analysis import (
    UNCLASSIFIED,
    Classified,
    by_census,
    by_name_list,
    estimate_groups,
)
from evenhand.audits.impact.snapshots.census import load_census
from evenhand.audits.impact.snapshots.model import Inference, Match, SnapshotResult
from evenhand.audits.impact.snapshots.options import TABLE_OPTIONS, SnapshotOptions
from evenhand.audits.impact.snapshots.profiles import (
    PLACE_KINDS,
    find_columns,
    part_columns,
    profiles,
    stand_ins,
    usual_part,
)
from evenhand.errors import InputError
from evenhand.inputs.numbers import parse_numbers
from evenhand.inputs.opening import open_table, reopened
from evenhand.inputs.table import ROW, Table, column_key
from evenhand.keywords import SnapshotKeywords
from evenhand.phrases import quoted
from evenhand.report.manifest import Manifest, Record, now
from evenhand.shell import shell_word
from evenhand.vocabulary.columns import attribute_kind, column_role
from evenhand.vocabulary.groups import ASIAN, PACIFIC, group_for
from evenhand.vocabulary.names import ASIAN_OR_PACIFIC

Classify = Callable[[Sequence[str]], Classified]

_PROFILE = "\x00profile"


def snapshot(
    data: Any, *, settings: str | PathLike[str] | None = None, **options: Unpack[SnapshotKeywords]
) -> SnapshotResult:
    """Compare selection rates between racial and ethnic groups inferred from names.

    The result can show a gap but never rule one out, and cannot serve Local Law 144.

    Args:
        data: A path or a data frame, as for `audit`.
        settings: A TOML file of options. Those given here override it.
        **options: The flags of `evenhand snapshot`, with underscores: `name="candidate"`,
            `method="bisg"`, `zip="home_zip"`, `selected="hired"`, and so on.

    Returns:
        The audit of the inferred groups, with match rates and, from Census tables, two further
        estimates of each group's rate.

    Raises:
        InputError: The data or the options are unusable. The message names the cause and the fix.
    """
    return run_snapshot(data, SnapshotOptions.resolve(options, settings))


def run_snapshot(data: Any, options: SnapshotOptions) -> SnapshotResult:
    """Return the snapshot of `data` under resolved options."""
    started, notes = now(), Notes()
    if reason := options.unusable():
        raise InputError(reason)
    shared = options.model_dump(include=set(LogOptions.model_fields))
    references = [f"{report.COHORT}={_group(entry)}" for entry in options.reference]
    audit_options = AuditOptions.resolve(
        shared | {"group": report.COHORT, "keep_labels": True, "reference": references}
    )
    usual, named = header_words(audit_options), set(map(column_key, part_columns(options).values()))
    table = open_table(
        data, options, known=lambda c: usual(c) or bool(usual_part(c)) or column_key(c) in named
    )
    columns = find_columns(table, options, notes)
    _point_to_reported_race(table, notes)
    classify: Classify = by_name_list
    sources = []
    if options.chosen_method != "name-list":
        place = next((kind for kind in PLACE_KINDS if kind in columns), None)
        census = load_census(options, place, notes.warnings)
        classify = partial(by_census, census=census, min_probability=options.min_probability)
        sources = census.sources()

    table = _with_cohorts(table, columns, stand_ins(table, columns, notes), classify)
    audit_options = _with_scores(table, audit_options, notes)
    log, audited = examine(table, audit_options, notes, carry=[_PROFILE])
    # No number of people would let names rule a gap out, so none is promised.
    method = audited.method.model_copy(update={"n_to_settle": None})
    audited = audited.model_copy(update={"method": method, "demographics": "inferred"})

    people = _decided(log)
    classified, n = classify(people["profile"].to_list()), people["n"].to_numpy()
    (whole,) = audited.whole_log_tables()
    estimates = []
    if classified.probabilities is not None:
        selected = people["selected"].to_numpy()
        estimates = estimate_groups(
            whole, classified.probabilities, n.astype(float), selected, adverse=options.adverse
        )
    user_tables = sources if options.surname_table else []
    inference = Inference(
        method=options.chosen_method,
        columns=columns,
        tables=[source.model_copy(update={"path": None}) for source in sources],
        min_probability=options.min_probability if sources else None,
        classified=audited.totals.n - whole.unknown,
        unclassified=whole.unknown,
        matches=_matches(classified, n.tolist()),
    )
    settings = options.model_dump(mode="json") | {"method": options.chosen_method}
    warnings = audit_warnings(audited, notes.warnings)
    return SnapshotResult(
        **_never_cleared(audited),
        headline=(text := report.snapshot_headline(audited, inference, estimates)),
        key_points=audit_key_points(audited, text),
        warnings=[report.NOTICE, *map(_without_names, warnings)],
        manifest=Manifest.finish(
            started, settings=settings, seed=options.seed, inputs=[*log.inputs, *user_tables]
        ),
        inference=inference,
        estimates=estimates,
    )


def _recompute(result: SnapshotResult, inputs: Sequence[Path]) -> SnapshotResult:
    manifest = result.manifest
    data, settings = reopened(manifest.settings, manifest.inputs, inputs, TABLE_OPTIONS)
    return snapshot(data, **settings)


SNAPSHOT = Audit(
    result=SnapshotResult,
    report=report.snapshot_document,
    layouts={"memo": memo_document},
    datasets=report.snapshot_datasets,
    findings=findings,
    corrected=corrected,
    recompute=_recompute,
)


def _group(reference: str) -> str:
    """There is one attribute, so `race=Asian` may call it anything."""
    label = reference.partition("=")[2]
    group = group_for("race", label) or label
    return ASIAN_OR_PACIFIC if group in {ASIAN, PACIFIC} else group


def _point_to_reported_race(table: Table, notes: Notes) -> None:
    if reported := [column for column in table.columns if attribute_kind(column) == "race"]:
        notes.warnings.append(
            f"Column {quoted(reported[0])} was not used. What people say of themselves is better "
            "evidence than their names: run evenhand audit on this file."
        )


def _with_cohorts(
    table: Table, columns: Mapping[str, str], missing: Mapping[str, set[str]], classify: Classify
) -> Table:
    """The table with two more columns: each row's profile, and the group inferred from it."""
    if column_key(report.COHORT) in map(column_key, table.columns):
        raise InputError(
            f"{table.name} already has a column named {quoted(report.COHORT)}. Rename it."
        )

    def batches(wanted: Sequence[str]) -> Iterator[pl.DataFrame]:
        stored = [name for name in wanted if name not in {report.COHORT, _PROFILE}]
        if len(stored) == len(wanted):
            yield from table.batches(wanted)
            return
        seen: set[str] = set()
        for batch in table.batches(list(dict.fromkeys([*stored, *columns.values()]))):
            if batch.is_empty():
                continue
            keys = profiles(batch, columns, missing)
            distinct = keys.unique().to_list()
            groups = classify(distinct).groups
            seen.update(groups)
            derived = {report.COHORT: keys.replace_strict(distinct, groups), _PROFILE: keys}
            yield pl.DataFrame(
                {name: derived[name] if name in derived else batch[name] for name in [*wanted, ROW]}
            )
        if seen == {UNCLASSIFIED}:
            advice = "--method bisg" if classify is by_name_list else "a lower --min-probability"
            raise InputError(
                f"No name in {table.name} points clearly to one group. Check that "
                f"{quoted(columns.get('name') or columns['last_name'])} holds names, "
                f"or try {advice}."
            )

    return table.extended(report.COHORT, batches)


def _with_scores(table: Table, options: AuditOptions, notes: Notes) -> AuditOptions:
    """Have a column of scores read for its distributions, where decisions settle selection."""
    roles = choose_roles(table, options, Notes())
    taken = roles.columns()
    scores = [c for c in table.columns if column_role(c) == "score" and c not in taken]
    cut = options.cutoff is not None or options.top_frac is not None or options.cut_within
    if roles.score or roles.applicants or cut or len(scores) != 1:
        return options
    try:
        parse_numbers(table, table.tally(scores).frame[scores[0]])
    except InputError as error:
        notes.warnings.append(f"Scores are not shown. {error}")
        return options
    chosen = {"selected": roles.selected, "score": scores[0], "count": roles.count}
    flags = " ".join(f"--{name} {shell_word(c)}" for name, c in chosen.items() if c)
    notes.choices.append(f"Columns were read as if by {flags}.")
    return options.model_copy(update=chosen)


def _decided(log: Log) -> pl.DataFrame:
    """People with a decision, sorted so that no sum depends on the order of rows."""
    tied, outcome = float(log.tied_share), pl.col("outcome")
    selected = pl.when(outcome == TIED).then(tied).otherwise((outcome == SELECTED).cast(pl.Float64))
    decided = log.records.filter(outcome >= 0).select("n", profile="c0", selected=selected)
    return decided.group_by("profile", "selected").sum().sort("profile", "selected")


def _matches(classified: Classified, n: Sequence[int]) -> list[Match]:
    matches = []
    for field, statuses in classified.statuses.items():
        people: Counter[str] = Counter()
        for status, count in zip(statuses, n, strict=True):
            people[status] += count
        matches += [
            Match.model_validate({"field": field, "status": status, "n": count})
            for status, count in sorted(people.items())
        ]
    return matches


def _never_cleared(value: Any) -> Any:
    """`within_margin` becomes `inconclusive`: no interval allows for wrong or missing groups."""
    if isinstance(value, list):
        return [_never_cleared(item) for item in value]
    if not isinstance(value, Record):
        return value
    fields = {name: _never_cleared(item) for name, item in value}
    return fields | (
        {"verdict": "inconclusive"} if fields.get("verdict") == "within_margin" else {}
    )


def _without_names(warning: str) -> str:
    """The reader quotes the first cell of a row that it skips, which may be a name."""
    return re.sub(r' \(".*"\)(?= was skipped)', "", warning)
