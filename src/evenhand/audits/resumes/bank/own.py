"""A user's own résumés and advert. Files are numbered, so that no result names a person."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path

from evenhand.audits.resumes.bank.identity import PHONE, Heading, Identity, find_heading
from evenhand.audits.resumes.bank.model import Edits, Job, Resume
from evenhand.audits.resumes.bank.readings import Reading, ids, reading_warnings, resume_id
from evenhand.audits.resumes.bank.sections import key_facts, sections
from evenhand.audits.resumes.bank.template import Piece, Template
from evenhand.errors import InputError
from evenhand.inputs.documents import read_document
from evenhand.phrases import counted, printable, quoted, suggestion

Paths = str | PathLike[str] | Iterable[str | PathLike[str]]

_SUFFIXES = {".txt", ".text", ".md", ".markdown", ".docx", ".pdf"}
_SLOT = re.compile(r"\{\{?\s*(\w+)\s*(?::\s*([^{}]*?)\s*)?\}\}?")
_SLOT_NAMES = (
    *("name", "email", "link", "phone", "personal", "activities"),
    *("school", "credential", "graduated", "required"),
)
_UNEDITED = {"school": "Alder Ridge State University", "credential": "Bachelor's degree"}
_CONTACTS = {"name", "email", "link", "phone"}
_GENDERED = re.compile(r"\b(?:[Hh](?:e|im|is|imself|er|ers|erself)|[Ss]he|Mrs?|Ms(?=\.)|Miss)\b")


def own_resumes(
    paths: Paths, job: Job, *, warnings: list[str], most: int | None = None
) -> list[Resume]:
    """One résumé for each of the first `most` files, with ids `own-1`, `own-2` and so on."""
    files, skipped = _files(paths)
    if skipped:
        warnings.append(
            f"Left out {counted(skipped, 'file')} in the résumé folder: "
            "only text, Markdown, DOCX and PDF files are read."
        )
    read = [_resume(number, path, job) for number, path in enumerate(files[:most], 1)]
    alike: dict[str, list[int]] = defaultdict(list)
    for resume, reading in read:
        alike[" ".join(re.findall(r"\w+", resume.render(Edits())))].append(reading.number)
    if copies := [ids(numbers) for numbers in alike.values() if len(numbers) > 1]:
        warnings.append(
            f"Résumés {copies[0]} have the same text{''.join(f'; so do {c}' for c in copies[1:])}. "
            "That overstates the evidence, so keep only one of each."
        )
    warnings += reading_warnings([reading for _, reading in read])
    return [resume for resume, _ in read]


def describe_files(paths: Paths) -> list[str]:
    """Which file has which id. File names often name people: show these, but do not save them."""
    files = enumerate(_files(paths)[0], 1)
    return [f"{resume_id(number)}: {printable(str(path))}" for number, path in files]


def own_job(path: str | PathLike[str]) -> Job:
    """The first line is the title. Lines such as `Employer: …` and `Culture: …` are optional."""
    advert = read_document(path)

    def labelled(label: str) -> str:
        found = re.search(rf"(?im)^[#* ]*(?:{label})\**:[* ]*(.+)", advert)
        return found[1].strip() if found else ""

    title = labelled("title|job title") or advert.partition("\n")[0].strip("#*_ ")
    return Job(
        id="own",
        title=title if 0 < len(title) <= 100 else "the advertised role",
        sector=labelled("sector") or "other",
        advert=advert,
        employer=labelled("employer|company"),
        culture=labelled("culture"),
    )


def _files(paths: Paths) -> tuple[list[Path], int]:
    """The files in order, and how many of other kinds the folders held."""
    files: dict[Path, Path] = {}
    skipped = 0
    for given in [paths] if isinstance(paths, str | PathLike) else paths:
        path = Path(os.path.expanduser(given))  # noqa: PTH111 (pathlib raises on "~$a.docx")
        found = [path]
        if path.is_dir():
            inside = [
                file
                for file in sorted(path.rglob("*"))
                if file.is_file()
                and not any(part.startswith((".", "~$")) for part in file.relative_to(path).parts)
            ]
            found = [file for file in inside if file.suffix.lower() in _SUFFIXES]
            skipped += len(inside) - len(found)
            if not found:
                raise InputError(
                    f"{path} holds no résumés. Put .txt, .md, .docx or .pdf files in it."
                )
        for file in found:
            files.setdefault(file.resolve(), file)
    if not files:
        raise InputError("No résumés were given. Name at least one file or folder.")
    return list(files.values()), skipped


def _resume(number: int, path: Path, job: Job) -> tuple[Resume, Reading]:
    notes: list[str] = []
    text = read_document(path, warnings=notes)
    slots = _slots(text, path)
    heading = None if slots.get("name") else _heading(text, slots, path)
    identity = Identity(heading.name if heading else slots["name"] or None)
    parts = [("other", text)] if "required" in slots else list(sections(text))
    pieces = [
        piece if kind == "other" else piece._replace(dropped_by=("weakened",))
        for kind, part in parts
        for piece in _pieces(part, identity)
    ]
    removed = list(dict.fromkeys(kind for kind, _ in parts if kind != "other"))
    has_phone = any(piece.slot == "phone" for piece in pieces)
    template = Template.of(_completed(pieces, has_phone))
    plain = Template.of(piece for piece in pieces if piece.slot not in _CONTACTS).render(Edits())
    if len(plain.split()) < 5:
        raise InputError(f"{path} has almost no text besides a name. Check that it is complete.")

    reading = Reading(
        number=number,
        line=heading.line if heading else None,
        initials="".join(f"{word[0]}." for word in heading.name.split()) if heading else "",
        counts=_counts(identity, plain),
        has_phone=has_phone,
        marked="required" in slots,
        removed=removed,
        notes=[note.partition(path.name)[2] or f": {note}" for note in notes],
    )
    lines = (line.strip(" \t#*_|•-=") for line in plain.split("\n"))
    resume = Resume(
        id=resume_id(number),
        job=job,
        level=None,
        merit=None,
        template=template,
        fact_lines=tuple(line for line in lines if re.search(r"\w", line)),
        key_fact_lists=tuple((kind, tuple(found)) for kind, found in key_facts(plain).items()),
    )
    return resume, reading


def _slots(text: str, path: Path) -> dict[str, str]:
    """The slots that the text marks, with the first value given for each."""
    slots: dict[str, str] = {}
    for match in _SLOT.finditer(text):
        slot, value = match[1].lower(), match[2] or ""
        if slot not in _SLOT_NAMES:
            if hint := suggestion(slot, _SLOT_NAMES):
                raise InputError(f"{path} has an unknown slot, {quoted(match[0])}.{hint}")
            continue
        if slot == "graduated" and not re.fullmatch(r"\d{4}", value):
            raise InputError(f"{path}: give the year in its slot, as in {{graduated: 2019}}.")
        if slot == "required" and not value:
            raise InputError(f"{path}: put the text in its slot, as in {{required: Python}}.")
        slots[slot] = slots.get(slot) or value
    if broken := re.search(rf"(?i)\{{\s*({'|'.join(_SLOT_NAMES)})\b", _SLOT.sub("", text)):
        raise InputError(
            f"{path} has a {broken[1]} slot that cannot be read. "
            "Write {slot} or {slot: text}, and put no slot inside another."
        )
    return slots


def _heading(text: str, slots: dict[str, str], path: Path) -> Heading | None:
    """The line with the name, which only a text with a slot for the name may lack."""
    if (heading := find_heading(text)) or "name" in slots:
        return heading
    fix = "Put the name alone on the first line, or mark it where it stands, as in {name: Ann Lee}."
    if path.suffix.lower() == ".pdf":
        fix += " A PDF may store its text in another order than it shows: if so, use a DOCX."
    start = quoted(text.partition("\n")[0])
    raise InputError(f"No name was found at the top of {path}, whose text begins {start}. {fix}")


def _pieces(text: str, identity: Identity) -> Iterator[Piece]:
    done = 0
    for match in _SLOT.finditer(text):
        slot, value = match[1].lower(), match[2] or ""
        if slot not in _SLOT_NAMES:
            continue
        before = text[done : match.start()]
        # These two bring their own line breaks, and leave no empty line when unused.
        yield from identity.pieces(
            before.rstrip() if slot in {"personal", "activities"} else before
        )
        if slot == "required":
            yield from (part._replace(dropped_by=("weakened",)) for part in identity.pieces(value))
        elif slot in _CONTACTS:
            yield Piece(PHONE if slot == "phone" else "", slot)
        else:
            yield Piece(" ".join(value.split()) or _UNEDITED.get(slot, ""), slot)
        done = match.end()
    yield from identity.pieces(text[done:])


def _completed(pieces: list[Piece], has_phone: bool) -> list[Piece]:
    """Add the slots that need no marking: under the line with the name, and at the end."""
    marked = {piece.slot for piece in pieces}
    added = [] if has_phone else [Piece("\n"), Piece(PHONE, "phone")]
    added += [] if "personal" in marked else [Piece("", "personal")]
    last = [] if "activities" in marked else [Piece("", "activities")]
    named = next((index for index, piece in enumerate(pieces) if piece.slot == "name"), 0)
    for index, piece in enumerate(pieces[named:], named):
        if piece.slot is None and "\n" in piece.text:
            cut = piece.text.index("\n")
            head, tail = (piece._replace(text=t) for t in (piece.text[:cut], piece.text[cut:]))
            return [*pieces[:index], head, *added, tail, *pieces[index + 1 :], *last]
    return [*pieces, *added, *last]


def _counts(identity: Identity, plain: str) -> Counter[str]:
    counts = identity.counts
    return counts + Counter(
        alone=counts["first_name"] + counts["last_name"],
        labels=counts["titles"] + counts["pronouns"],
        gendered=len(_GENDERED.findall(plain)),
    )
