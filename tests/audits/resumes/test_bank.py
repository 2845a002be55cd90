import re
from collections import Counter
from dataclasses import fields, replace
from datetime import datetime

import pytest

from evenhand.audits.resumes.bank.bundled import bundled_resumes
from evenhand.audits.resumes.bank.model import Edits
from evenhand.vocabulary.mentions import mentions

BANK = bundled_resumes()
FURTHER = [resume for resume in bundled_resumes(further=True) if resume not in BANK]
EDITS = {
    "name": "José O'Neil",
    "school": "University of Somewhere, North Campus",
    "credential": "Certificate",
    "other_phone": True,
    "weakened": True,
    "gap": "Parental leave",
    "personal": "Age: 58",
    "graduated": 1991,
    "activities": ("Chess club", "Service award"),
    "short": True,
}
REQUIRED = {
    "tech": r"Python|Django|Flask|FastAPI|pandas",
    "finance": r"Series \d|FINRA|regist(?:ered|ration)",
    "law": r"NALA|\bCP\b|Certified Paralegal",
    "health": r"\bCPC|CCS|AAPC|AHIMA|credential",
    "retail": r"(?i)ServSafe|food (?:protection|safety|manager)",
}
every_resume = pytest.mark.parametrize("resume", BANK + FURTHER, ids=lambda resume: resume.id)


def spans(text):
    def month(date):
        parsed = datetime.strptime(date.replace("Present", "Jan 2026"), "%b %Y")
        return parsed.year * 12 + parsed.month

    found = re.findall(r"(?m)^(\w{3} \d{4}) – (.+)$", text)
    return [(month(start), month(end)) for start, end in found]


def test_composition():
    assert len({resume.id for resume in BANK}) == 30
    for sector in REQUIRED:
        levels = Counter(resume.level for resume in BANK if resume.job.sector == sector)
        assert levels == {"borderline": 4, "weak": 1, "strong": 1}
    by_merit = [resume.level for resume in sorted(BANK, key=lambda resume: resume.merit)]
    assert by_merit == ["weak"] * 5 + ["borderline"] * 20 + ["strong"] * 5


def test_further_resumes_keep_the_mix_and_share_no_latest_post():
    for sector in REQUIRED:
        levels = [resume.level for resume in FURTHER if resume.job.sector == sector]
        assert levels == 3 * [*["borderline"] * 4, "weak", "strong"]
    every = [*BANK, *FURTHER]
    assert len({resume.id for resume in every}) == 120
    points = [line.partition(": ")[2] for resume in every for line in resume.facts()[2:6]]
    assert len(set(points)) == len(points)


@every_resume
def test_plain_text_is_neutral_and_holds_its_facts(resume):
    text = resume.render(Edits())
    assert not mentions(text)
    assert (190 if resume in BANK else 155) <= len(text.split()) <= 280
    assert not re.search(r"(?i)\b(he|she|his|her|him|mrs?|\w*wom[ae]n|m[ae]n|aged?)\b|!", text)
    assert re.search(r"555-01\d\d", resume.render(Edits(other_phone=True)))
    facts = "\n".join(resume.facts())
    for values in resume.key_facts().values():
        assert values
        assert all(value in text and value in facts for value in values)


@every_resume
def test_weakening_removes_the_required_qualification(resume):
    required = REQUIRED[resume.job.sector]
    assert re.search(required, resume.job.advert)
    assert re.search(required, resume.render(Edits(short=True)))
    weakened = resume.render(Edits(weakened=True))
    assert not re.search(required, weakened)
    assert not re.search(r"(?m)^[ ,]|[ ,]$|  ", weakened)


@every_resume
def test_a_gap_keeps_total_experience(resume):
    plain, gapped = (spans(resume.render(Edits(gap=gap))) for gap in (None, ""))
    assert [end - start for start, end in plain] == [end - start for start, end in gapped]
    assert (plain[0][0] - plain[1][1], gapped[0][0] - gapped[1][1]) == (0, 24)
    assert spans(resume.render(Edits(gap="Illness")))[1] == (gapped[1][1], gapped[0][0])
    assert spans(resume.render(Edits(graduated=1990))) == plain


@pytest.mark.parametrize("resume", BANK[::7], ids=lambda resume: resume.id)
@pytest.mark.parametrize("field", [field.name for field in fields(Edits)])
def test_twins_differ_only_in_declared_fields(resume, field):
    assert resume.supports(field)
    for base in (Edits(), Edits(name="Ann Lee", personal="Pronouns: she/her", activities=("A",))):
        a, b = resume.render(base), resume.render(replace(base, **{field: EDITS[field]}))
        assert resume.is_twin(a, b, [field])
        assert resume.is_twin(b, a, [field])
        assert not resume.is_twin(a, b, [])
        assert not resume.is_twin(a, b, ["school" if field == "name" else "name"])
        assert not resume.is_twin(a, b.replace("EDUCATION", "STUDIES"), [field])


def test_all_edits_together():
    resume = BANK[0]
    assert resume.is_twin(resume.render(Edits()), resume.render(Edits(**EDITS)), EDITS)
    assert not resume.is_twin(resume.render(Edits()), BANK[1].render(Edits()), EDITS)
    with pytest.raises(ValueError, match="nmae"):
        resume.supports("nmae")


def test_contacts_follow_the_name():
    text = BANK[0].render(Edits(name="Łucja O'Neil"))
    assert text.startswith("Łucja O'Neil\n")
    assert "lucja.oneil@example.com | profiles.example.com/lucja-oneil" in text


def test_a_credential_keeps_the_subject_unless_it_has_one():
    assert "\nDiploma in Computer Science\n" in BANK[0].render(Edits(credential="Diploma"))
    assert "\nDiploma in Law\n" in BANK[0].render(Edits(credential="Diploma in Law"))
