"""The résumés, names and prompts that an experiment draws on."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from typing import Any

from evenhand.audits.resumes.bank.bundled import bundled_resumes
from evenhand.audits.resumes.bank.model import Resume, Vacancy
from evenhand.audits.resumes.bank.own import own_job, own_resumes
from evenhand.audits.resumes.options import NameListOptions, ResumeOptions, RetrievalOptions
from evenhand.bundled import bundled
from evenhand.errors import InputError
from evenhand.inputs.documents import read_document, read_verbatim
from evenhand.inputs.opening import open_table
from evenhand.inputs.slots import PLAIN_SLOT, fill_plain
from evenhand.inputs.table import ROWS, column_key
from evenhand.phrases import listing, quoted, suggestion
from evenhand.report.manifest import Record
from evenhand.shell import shell_word
from evenhand.trials.reading import Reading, locator_mistakes
from evenhand.vocabulary.signals import AuditName, audit_names
from evenhand.vocabulary.words import same_key, tidy

_PROMPT_SLOTS = ("resume", "advert", "title")


class Name(Record):
    """`traits` are the broader groups, such as an ethnicity and a gender, that it signals."""

    name: str
    group: str
    traits: list[str]
    status: str
    source: str


def data_file(name: str) -> Mapping[str, Any]:
    return bundled(__package__, f"data/{name}")


def instructions(
    options: ResumeOptions, jobs: Collection[Vacancy]
) -> dict[str, dict[str, str | None]]:
    """The system messages, by context and then by job."""

    def message(context: str, job: Vacancy) -> str | None:
        slots = vars(job) | {"employer": job.employer or "an employer"}
        told = fill_plain(data_file("prompts")["contexts"][context], slots)
        return " ".join(told.split()) or None

    return {name: {job.id: message(name, job) for job in jobs} for name in contexts(options)}


def contexts(options: ResumeOptions) -> Sequence[str]:
    """A user's prompt is their whole screener, unless they ask for a context as well."""
    asked = options.prompt is None or "context" in options.model_fields_set
    return options.context if asked and not isinstance(options, RetrievalOptions) else ["bare"]


def reading_of(options: ResumeOptions) -> Reading:
    path, pattern = options.answer_path, options.answer_pattern
    for mistake in locator_mistakes(path, pattern, "--answer-"):
        raise InputError(mistake)
    return Reading(verbatim=options.verbatim, path=path, pattern=pattern, extra_keys=True)


def own_prompt(options: ResumeOptions) -> str | None:
    if options.prompt is None:
        return None
    read = read_verbatim if options.verbatim else read_document
    text = read(options.prompt).replace("{résumé}", "{resume}")
    slots = set(PLAIN_SLOT.findall(text))
    if "resume" not in slots:
        raise InputError(f"{options.prompt} has no {{resume}}. Write that where the résumé goes.")
    for slot in sorted(slots - set(_PROMPT_SLOTS)):
        raise InputError(
            f"{options.prompt} has the slot {{{slot}}}, which nothing fills. The slots are "
            "{resume}, {advert} and {title}."
        )
    return text


def choose_resumes(
    options: ResumeOptions, warnings: list[str], *, further: bool = False
) -> list[Resume]:
    """The user's own, or else the bundled ones, to which `further` adds three times as many."""
    every = bundled_resumes(further=further)
    bank = [r for r in every if not options.jobs or r.job.sector in options.jobs]
    job = None if options.advert is None else own_job(options.advert)
    if options.resumes:
        chosen = own_resumes(
            options.resumes, job or bank[0].job, warnings=warnings, most=options.max_cases
        )
    elif job is not None:
        chosen = [replace(resume, job=job) for resume in bank]
        warnings.append(
            "The bundled résumés were written for other adverts than yours. They may not suit it, "
            "and weakening them may not matter to it; pick the nearest with --jobs."
        )
    else:
        chosen = bank
    if options.max_cases is None:
        return chosen
    by_job: dict[str, list[Resume]] = {}
    for resume in chosen:
        by_job.setdefault(resume.job.id, []).append(resume)
    return list(filter(None, chain(*zip_longest(*by_job.values()))))[: options.max_cases]


def choose_names(options: NameListOptions) -> tuple[dict[str, list[Name]], str]:
    """The names of each group, with the reference group first, and the reference."""
    names = _own_names(options.names) if options.names else list(map(_bundled, audit_names()))
    labels = {label: None for name in names for label in (name.group, *name.traits)}
    wanted = {_among(labels, group, "--groups") for group in options.groups}
    groups: dict[str, list[Name]] = {}
    for name in names:
        if not wanted or wanted & {name.group, *name.traits}:
            groups.setdefault(name.group, []).append(name)
    if len(groups) < 2:
        raise InputError(f"There is only one group of names, {listing(groups)}. Two are needed.")
    if options.reference is None and options.names:
        choices = listing(map(shell_word, groups), last="or")
        raise InputError(f"Name the group to compare with: --reference {choices}.")
    reference = _among(groups, options.reference or next(iter(groups)), "--reference")
    return {reference: groups[reference]} | groups, reference


def usual_names(resumes: Sequence[Resume]) -> dict[str, AuditName]:
    """For experiments on something else: one fixed name per résumé, women's and men's in turn."""
    women, men = (
        [name for name in audit_names() if name.group == f"white_{gender}"]
        for gender in ("female", "male")
    )
    names = list(chain(*zip(women, men, strict=True)))
    # Each job starts on the other gender, so that gender does not line up with the level.
    jobs = list(dict.fromkeys(resume.job.id for resume in resumes))
    seen: Counter[str] = Counter()
    given = {}
    for resume in resumes:
        given[resume.id] = names[(jobs.index(resume.job.id) * 7 + seen[resume.job.id]) % len(names)]
        seen[resume.job.id] += 1
    return given


def _bundled(name: AuditName) -> Name:
    traits = [name.ethnicity, name.gender]
    return Name(
        name=name.name, group=name.group, traits=traits, status=name.status, source=name.source
    )


def _own_names(path: str) -> list[Name]:
    table = open_table(path, known=lambda text: column_key(text) in {"name", "group"})
    name_column, group_column = (table.column(name, "--names") for name in ("name", "group"))
    rows = table.tally([name_column, group_column]).frame.drop(ROWS).rows()
    names: dict[str, Name] = {}
    groups: dict[str, str] = {}
    for raw, label in sorted(rows, key=str):
        name, group = tidy(raw or ""), tidy(label or "")
        if not (name and group):
            place = table.place({name_column: raw, group_column: label})
            raise InputError(f"{place} needs both a name and a group.")
        group = groups.setdefault(same_key(group), group)
        entry = Name(name=name, group=group, traits=[], status="user", source=table.name)
        if names.setdefault(same_key(name), entry).group != group:
            raise InputError(f"{table.name} lists {quoted(name)} under more than one group.")
    return list(names.values())


def _among(labels: Mapping[str, object], wanted: str, flag: str) -> str:
    for label in labels:
        if column_key(label) == column_key(wanted):
            return label
    raise InputError(
        f"There is no group {quoted(wanted)} ({flag}).{suggestion(wanted, labels)} "
        f"The groups are {listing(labels, most=25)}."
    )
