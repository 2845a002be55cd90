"""Deciding which column plays which part, from the flags and else from the usual names."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from evenhand.audits.impact.log import Notes, guesses
from evenhand.audits.impact.log.outcomes import Funnel, find_funnel
from evenhand.audits.impact.options import AuditOptions
from evenhand.errors import InputError
from evenhand.inputs.table import Table, column_key
from evenhand.options import flag
from evenhand.phrases import listing, quoted
from evenhand.shell import command_line, shell_word
from evenhand.vocabulary import hmda
from evenhand.vocabulary.columns import (
    Role,
    attribute_kind,
    column_role,
    further_answers,
    likely_kind,
    names_a_bad_outcome,
    names_a_stratum,
)

MOST_ATTRIBUTES = 8
_PERSON = re.compile("candidate|applicant|person|employee", re.I)
_NAMED = ("selected", "score", "count", "applicants", "rate", "id", "label", "counterfactual")


@dataclass(frozen=True, slots=True)
class Roles:
    """Columns by the part they play.

    Attributes:
        likely_id: A column that looks like an id but was not named as one. If it repeats, its
            rows are clustered.
        pooled_over: Columns named like jobs or sites, where --by was not given.
        other_groups: In a table of counts, group columns that are not audited. They show whether
            the file stacks several tables.
        score_fills_in: Whether a score decides for records that have no decision.
        rate: A column of selection rates. It is also `selected`, unless counts are given too.
        further: Columns such as `race_2`, which are read together with one of the `groups`.
        hmda: Whether the file is a public mortgage file, whose codes are known.
    """

    groups: Sequence[str]
    selected: str | None
    score: str | None
    count: str | None
    applicants: str | None
    rate: str | None
    id: str | None
    likely_id: str | None
    prospect: str | None
    other_groups: Sequence[str]
    score_fills_in: bool
    by: Sequence[str]
    funnel: Funnel | None
    label: str | None
    features: Sequence[str]
    counterfactual: str | None
    clustered_by: str | None
    pooled_over: Sequence[str]
    further: Sequence[str]
    hmda: bool

    @property
    def is_history(self) -> bool:
        """Whether one column names the stages, so that a person's rows are meant to differ."""
        return self.funnel is not None and self.funnel.stage_column is not None

    def group_columns(self) -> list[str]:
        return [*self.groups, *self.further]

    def columns(self) -> list[str]:
        single = (self.selected, self.score, self.count, self.applicants, self.id, self.prospect)
        stages = self.funnel.columns() if self.funnel else [self.rate] if self.rate else []
        several = [*self.group_columns(), *self.other_groups, *self.by, *self.features, *stages]
        return [
            *several,
            *filter(None, (*single, self.label, self.counterfactual, self.clustered_by)),
        ]


def header_words(options: AuditOptions) -> Callable[[str], bool]:
    """Recognises the column names that this audit could use."""
    named = [
        *options.group,
        *options.by,
        *options.stages,
        *options.features,
        *options.adjust_for,
        options.amount or "",
        options.clustered_by or "",
    ]
    named += [*(getattr(options, name) or "" for name in _NAMED)]
    keys = {column_key(name) for name in named if name}
    return lambda text: (
        column_key(text) in keys
        or bool(likely_kind(text) or column_role(text) or hmda.part_of(text))
    )


def choose_roles(table: Table, options: AuditOptions, notes: Notes) -> Roles:
    """Return the columns that the options name, with those recognised by name for the rest."""
    given = {
        name: table.column(wanted, flag(name))
        for name in _NAMED
        if (wanted := getattr(options, name)) is not None
    }
    groups = list(dict.fromkeys(table.column(name, "--group") for name in options.group))
    by = list(dict.fromkeys(table.column(name, "--by") for name in options.by))
    features = list(dict.fromkeys(table.column(name, "--features") for name in options.features))
    _refuse_double_duty([*(("group", c) for c in groups), *(("by", c) for c in by), *given.items()])
    cluster = options.clustered_by and table.column(options.clustered_by, "--clustered-by")
    if cluster and cluster not in {*by, given.get("id")}:
        _refuse_double_duty(
            [*(("group", c) for c in groups), *given.items(), ("clustered_by", cluster)]
        )
    funnel = find_funnel(table, options.stages, given.get("selected")) if options.stages else None
    taken = {*groups, *by, *given.values(), *(funnel.columns() if funnel else ())}
    taken |= {table.column(options.date, "--date")} if options.date else set()
    free = [column for column in table.columns if column not in {*taken, *options.adjust_for}]

    def usual(role: Role) -> list[str]:
        named = [c for c in free if column_role(c) == role and c not in table.attributes]
        return named or ([loans["action"]] if loans and role == "decision" else [])

    loans = guesses.hmda_columns(table)
    search = not (options.synthetic_groups or (groups and not options.applicants))
    demographic = _demographic(table, free, groups, loans, search=search)
    demographic = [column for column in demographic if column not in features]
    guessed: dict[str, str] = {}
    scored_candidates = table.unit == "record" and "recommendation" in map(column_key, free)
    if funnel is not None:
        if funnel.stage_column and funnel.status is None and len(usual("decision")) == 1:
            funnel = replace(funnel, status=usual("decision")[0])
    elif not {"selected", "score", "rate"} & given.keys():
        guessed |= _outcome(table, options, usual, scored_candidates)
    elif options.selected_values and "selected" not in given:
        guessed["selected"] = _only(table, usual("decision"), "selected", "decisions")
    roles = given | guessed
    if "rate" in roles and "applicants" not in roles:
        sizes = usual("applicants") or usual("count")
        guessed["applicants"] = _only(table, sizes, "applicants", "numbers of applicants")
    elif not {"count", "applicants", "id"} & given.keys():
        guessed |= _counts(table, usual, roles, notes, guess=not (groups and "selected" in given))
    if "applicants" in given and not {"selected", "rate"} & roles.keys():
        raise InputError("With --applicants, name the column of selections with --selected COL.")
    roles = given | guessed
    _refuse_unused_values(options, roles, funnel)
    _refuse_idle_flags(options, roles, funnel)

    recognised = [f"{flag(name)} {shell_word(column)}" for name, column in guessed.items()]
    if not groups and not options.synthetic_groups:
        groups = _groups(table, demographic)
        recognised.insert(0, f"--group {command_line(groups)}")
    if len(groups) > MOST_ATTRIBUTES:
        raise InputError(f"Choose at most {MOST_ATTRIBUTES} columns with --group.")
    if recognised:
        notes.choices.append(f"Columns were recognised by name, as if by {' '.join(recognised)}.")
    pooled_over = [] if by else [c for c in free if names_a_stratum(c) and c not in groups]
    if pooled_over:
        flags = listing((f"--by {shell_word(column)}" for column in pooled_over), last="or")
        notes.choices.append(
            f"Everyone was pooled, whatever their {listing(map(quoted, pooled_over), last='or')}. "
            f"That can hide a gap or create one. To compare within each, add {flags}."
        )
    cut_asked = any(map(options.is_set, ("cutoff", "top_frac", "standard", "amount")))
    if "score" in roles and not ("selected" in roles or funnel or cut_asked) and usual("decision"):
        decisions = usual("decision")[0]
        notes.warnings.append(
            f"The decisions in {quoted(decisions)} were not audited: scores above the median "
            f"stood in for them. To audit them, add --selected {shell_word(decisions)}."
        )
    counts = "count" in roles or "applicants" in roles
    ids = sorted(usual("id"), key=lambda column: (not _PERSON.search(column), column_key(column)))
    if "id" in roles:  # only an id of applications leaves open whose they are
        ids = list(filter(_PERSON.search, ids)) if "application" in roles["id"].lower() else []
    further = [name for column in groups for name in further_answers(column, table.columns)]
    return Roles(
        groups=groups,
        selected=None if funnel else roles.get("selected") or roles.get("rate"),
        rate=roles.get("rate"),
        score=roles.get("score"),
        count=roles.get("count"),
        applicants=roles.get("applicants"),
        id=roles.get("id"),
        likely_id=None if counts else next(iter(ids), None),
        prospect=None if counts else next(iter(usual("prospect")), None),
        other_groups=[c for c in demographic if c not in groups] if "applicants" in roles else [],
        score_fills_in=scored_candidates and {"selected", "score"} <= guessed.keys(),
        by=by,
        funnel=funnel,
        label=given.get("label"),
        features=features,
        counterfactual=given.get("counterfactual"),
        clustered_by=cluster or None,
        pooled_over=pooled_over,
        further=[c for c in further if c not in {*taken, *features} and not options.keep_labels],
        hmda=bool(loans),
    )


def usual_groups(table: Table) -> list[str]:
    """The group columns that `choose_roles` would recognise, even where it finds no outcome."""
    found = _demographic(table, table.columns, (), guesses.hmda_columns(table), search=True)
    return _groups(table, found) if found else []


def note_unused(table: Table, roles: Roles, options: AuditOptions, notes: Notes) -> None:
    """Say in the lead what columns that play no part could mean for the answer."""
    unused = [name for name in table.columns if name not in roles.columns()]
    # A mortgage file gives each trait many times over: in codes, in words and for a co-applicant.
    covered = {hmda.part_of(name) for name in roles.groups if roles.hmda} - {None}
    others = [n for n in unused if not any(str(part) in n.casefold() for part in covered)]
    guesses.note_unaudited(table, [*roles.other_groups, *others], roles.groups, notes)
    if roles.selected and not (roles.applicants or roles.hmda):
        unfiltered = [n for n in unused if column_key(n) not in column_key(options.where or "")]
        guesses.note_withdrawals(table, unfiltered, roles.selected, options.undecided_values, notes)


def _demographic(
    table: Table, free: Sequence[str], groups: Sequence[str], loans: dict[str, str], *, search: bool
) -> list[str]:
    """Those of the `free` columns that hold groups. With `search`, their values are looked at."""
    found = list(table.attributes) or [c for c in free if attribute_kind(c)]
    if loans:
        found = [column for part, column in loans.items() if part != "action"]
    elif search and not table.attributes:
        found += guesses.further_groups(table, free, [*groups, *found])
    return [column for column in found if column in free]


def _outcome(
    table: Table, options: AuditOptions, usual: Callable[[Role], list[str]], scored_candidates: bool
) -> dict[str, str]:
    decisions, scores, adverse = usual("decision"), usual("score"), usual("adverse")
    if not (decisions or scores or adverse):
        adverse = list(filter(names_a_bad_outcome, table.columns))
    if scored_candidates:
        recommendation = next(c for c in decisions if column_key(c) == "recommendation")
        return {"selected": recommendation} | ({"score": scores[0]} if len(scores) == 1 else {})
    if options.cutoff is not None or options.top_frac is not None:
        return {"score": _only(table, scores, "score", "scores")}
    if options.adverse and adverse:
        return {"selected": _only(table, adverse, "selected", "decisions")}
    needs_counts = ("selected_values", "count", "id", "adjust_for", "period", "synthetic_groups")
    if usual("rate") and not (decisions or scores or any(map(options.is_set, needs_counts))):
        return {"rate": _only(table, usual("rate"), "rate", "rates")}
    if decisions or options.selected_values or options.applicants:
        return {"selected": _only(table, decisions, "selected", "decisions")}
    if adverse:
        raise InputError(
            f"{table.name}: {quoted(adverse[0])} looks like a bad outcome. If it is, run again "
            f"with --selected {shell_word(adverse[0])} --adverse."
        )
    if scores:
        return {"score": _only(table, scores, "score", "scores")}
    raise InputError(
        f"Cannot tell which column of {table.name} holds the outcome. Name the decisions with "
        f"--selected COL, or the scores with --score COL. {table.describe_columns()}"
    )


def _counts(
    table: Table,
    usual: Callable[[Role], list[str]],
    roles: dict[str, str],
    notes: Notes,
    *,
    guess: bool,
) -> dict[str, str]:
    """A column of counts is taken up unasked only when the user has left the choice to us.

    Its values must bear the name out.
    """
    candidates = [("count", column) for column in usual("count")]
    if "selected" in roles:
        candidates = [("applicants", column) for column in usual("applicants")] + candidates
    guess = guess and not usual("id")
    if guess:
        chosen = roles.get("selected")
        candidates = [
            (n, c) for n, c in candidates if guesses.holds_counts(table, c, n, chosen, notes)
        ]
    if not candidates:
        return {}
    flags = listing((f"{flag(name)} {shell_word(c)}" for name, c in candidates), last="or")
    if not guess:
        notes.warnings.append(
            f"Each row was counted as one person. If rows stand for several, add {flags}."
        )
        return {}
    if len(candidates) > 1:
        raise InputError(f"More than one column could hold counts of people. Choose {flags}.")
    return dict(candidates)


def _groups(table: Table, demographic: list[str]) -> list[str]:
    if not demographic:
        fake = (
            " To try a pipeline without any, add --synthetic-groups."
            if table.unit == "record"
            else ""
        )
        raise InputError(
            f"Cannot tell which columns of {table.name} hold groups such as sex or race. Name "
            f"them with --group COL.{fake} {table.describe_columns()}"
        )
    for column in demographic:
        table.column(column.removesuffix(" (2)"), "--group")
    # The order of a file's columns must not decide the order of reshuffles, and so the p-values.
    order = ["sex", "race", "hispanic", "age", "disability", "veteran", "other", None]
    return sorted(demographic, key=lambda c: (order.index(likely_kind(c)), column_key(c)))


def _only(table: Table, candidates: list[str], name: str, holds: str) -> str:
    if len(candidates) == 1:
        return candidates[0]
    if not candidates:
        raise InputError(
            f"Cannot tell which column of {table.name} holds the {holds}. "
            f"Name it with {flag(name)} COL. {table.describe_columns()}"
        )
    flags = listing((f"{flag(name)} {shell_word(c)}" for c in candidates), last="or")
    raise InputError(
        f"More than one column of {table.name} could hold the {holds}. Choose {flags}."
    )


def _refuse_unused_values(
    options: AuditOptions, roles: dict[str, str], funnel: Funnel | None
) -> None:
    if "counterfactual" in roles:
        return
    if options.selected_values and funnel and funnel.stage_column:
        raise InputError(
            f"With --stages, {quoted(funnel.stage_column)} says who passed each stage, so leave "
            "out --selected-values."
        )
    given = list(filter(options.is_set, ("undecided_values", "not_selected_values")))
    if given and not funnel and ("selected" not in roles or "applicants" in roles):
        raise InputError(
            f"{flag(given[0])} applies to a column of decisions, and this audit reads "
            f"{'counts' if 'applicants' in roles else 'scores'}. Take those people out of the "
            "file, or name the decisions with --selected COL."
        )


def _refuse_idle_flags(options: AuditOptions, roles: dict[str, str], funnel: Funnel | None) -> None:
    if options.unit and "id" not in roles:
        raise InputError("--unit needs to know whose each row is. Name that column with --id COL.")
    if options.unit == "application" and funnel and funnel.stage_column:
        raise InputError(
            f"With --stages, the rows of one id are steps in {quoted(funnel.stage_column)}. To "
            "count applications, give --id a column that identifies an application."
        )
    if options.cut_within and not options.by:
        raise InputError("--cut-within cuts the scores in each stratum. Name those with --by COL.")
    if options.cut_within and (funnel or "score" not in roles or options.selected):
        raise InputError(
            "--cut-within cuts scores, and this audit reads decisions. Give --score COL without "
            "--selected or --stages."
        )


def _refuse_double_duty(parts: Sequence[tuple[str, str]]) -> None:
    seen: dict[str, str] = {}
    for name, column in parts:
        if seen.setdefault(column, name) != name:
            raise InputError(
                f"Column {quoted(column)} cannot be both {flag(seen[column])} and {flag(name)}."
            )
