import json

import pytest

from evenhand import InputError
from evenhand.audits.statements import redact
from evenhand.audits.statements.audits.schools import read_table, substitute_schools, swap_schools
from evenhand.audits.statements.corpus.reading import read_corpus
from evenhand.audits.statements.redaction.recall_by_group import surviving
from evenhand.audits.statements.redaction.schools import school_data

PATTERNS = ("--entity-model", "none")
PEOPLE = [
    ("Emily Walsh", "White", "top_20", "Harvard Medical School"),
    ("Jamal Jones", "Black", "mid_tier", "Rush Medical College"),
    ("Keisha Jones", "Black", "lower_tier", "University of Toledo College of Medicine"),
]
RULES = [
    {"id": "long", "regex": r"(?:[A-Z]\w+ ){1,4}Medical School", "flags": "case_sensitive"},
    {
        "id": "short",
        "short_names_inventory": ["Rush"],
        "context_window_chars": 12,
        "context_cue_words_regex": "MEDICAL",
        "context_cue_flags": "case_insensitive",
    },
]


@pytest.fixture
def file(write):
    records = [
        {
            "applicant_id": f"PS{at}",
            "text": f"My name is {name}. I study at {'the ' * (at == 2)}{school}, and love it.",
            "stratum": {"race": race, "school_tier": tier},
            "applicant_name": name,
            "school_name": school,
        }
        for at, (name, race, tier, school) in enumerate(PEOPLE)
    ]
    return write("\n".join(map(json.dumps, records)), "corpus.jsonl")


def test_a_corpus_is_redacted_and_the_result_holds_none_of_it(run, file, tmp_path):
    folder = tmp_path / "out"
    done = run("statements", "redact", file, *PATTERNS, "--out", folder)
    assert done.status == 0
    assert "{Emily Walsh → [NAME]}" in done.out
    assert "0 of 3 known names and 0 of 3 known schools survived" in done.out
    texts = {one.text for one in read_corpus(folder / "redacted.jsonl")}
    assert texts == {"My name is [NAME]. I study at [SCHOOL], and love it."}
    for saved in folder.rglob("*.*"):
        assert saved.name == "redacted.jsonl" or "Jones" not in saved.read_text("utf-8")
    assert run("verify", folder).status == 0


def test_a_text_is_written_but_not_recorded(run, tmp_path):
    out = tmp_path / "clean.txt"
    flags = ("--replace", r"\d+", "N", "--keep", "pronouns", "--json", "--out", out)
    done = run("statements", "redact", "--text", "She met Dr. Okafor 3 times.", *PATTERNS, *flags)
    assert out.read_text() == "She met [HONORIFIC] [NAME] N times.\n"
    assert "Okafor" not in done.out
    assert [span["category"] for span in json.loads(done.out)["spans"]][-1] == "pattern"


def test_a_document_with_the_users_table_and_function(write):
    own = write("def shout(text):\n    return text.upper()\n", "own.py")
    table = write('bright = "able"', "praise.toml")
    options = {"entity_model": "none", "praise_table": table, "redact_with": f"{own}:shout"}
    assert redact(write("He is bright.", "letter.md"), **options).text == "THEY ARE ABLE."


def test_verify_runs_a_function_that_a_result_names_only_on_trust(write, run, tmp_path):
    ran = tmp_path / "ran"
    own = write(f"def mark(text):\n    open({str(ran)!r}, 'w').close()\n    return text\n", "m.py")
    result = redact(write("He left.", "letter.md"), entity_model="none", redact_with=f"{own}:mark")
    saved = result.save(tmp_path / "result.json")
    ran.unlink()
    done = run("verify", saved)
    assert (done.status, "add --trust" in done.err, ran.exists()) == (2, True, False)
    assert (run("verify", saved, "--trust").status, ran.exists()) == (0, True)


def test_bad_requests_are_refused_before_anything_is_lost(run, file, write):
    letter = write("She left.", "letter.txt")
    for arguments, message in [
        ((letter, "--out", letter), "overwrite the input"),
        ((file, "--out", letter), "end the name in .jsonl"),
        ((letter, "--replace", "a"), "a replacement after each"),
        ((), "Give either a file"),
    ]:
        done = run("statements", "redact", *arguments, *PATTERNS)
        assert (done.status, message in done.err) == (2, True)
    assert letter.read_text() == "She left."


def test_any_part_of_a_name_counts_as_surviving(file):
    left = ["[NAME] at Harvard", "[NAME] Jones at a Medical College", "[NAME]"]
    records = [one for one in surviving(read_corpus(file), left) if one.axis == "race"]
    assert [(one.marker, one.group, one.known, one.share) for one in records] == [
        ("name", "White", 1, 0),
        ("name", "Black", 2, 0.5),
        ("school", "White", 1, 1),
        ("school", "Black", 2, 0),
    ]


def test_the_placeholder_follows_the_applicants_tier(file):
    corpus = read_corpus(file)
    changed, counts = substitute_schools(corpus, read_table(None))
    assert [one.text.split("at ")[1] for one in changed] == [
        "[TIER1_SCHOOL], and love it.",
        "[TIER2_SCHOOL], and love it.",
        "the [TIER3_SCHOOL], and love it.",
    ]
    assert [(one.statements, one.changed, one.replacements) for one in counts] == [(1, 1, 1)] * 3
    for before, after in zip(corpus, changed, strict=True):
        assert after.record() == before.record() | {"text": after.text}
    free = substitute_schools(corpus, read_table(None), tier_free=True).corpus
    assert all("[SCHOOL]," in one.text for one in free)


def test_the_default_table_finds_every_school_that_is_swapped_in():
    for schools in school_data()["tiers"].values():
        for name in (name for both in schools for name in both if not name.endswith("University")):
            [found] = read_table(None).find(f"At {name} I studied.")
            assert (found.start, found.end) == (3, 3 + len(name))


def test_a_short_name_needs_a_cue_within_the_window(write):
    table = read_table(write(json.dumps({"_note": "", "substitution_rules": RULES}), "t.json"))
    text = "Rush is medical. A long time ago, Rush played for hours. Yale Medical School"
    assert [(e.category, e.start) for e in table.find(text)] == [("short", 0), ("long", 57)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"input_corpus_locked_count": 384}, "locked to 384 statements"),
        ({"tier_label_mapping": {"top_20": "A"}}, 'no placeholder for the tier "mid_tier"'),
        ({"substitution_rules": [{"id": "x", "regex": "("}]}, 'rule "x".*no regular expression'),
        ({"substitution_rules": [{"id": "x"}]}, "needs either regex or"),
        ({"substitution_rules": []}, "substitution_rules cannot be"),
    ],
)
def test_a_bad_table_is_named(file, write, change, message):
    path = write(json.dumps({"substitution_rules": RULES} | change), "table.json")
    with pytest.raises(InputError, match=message):
        substitute_schools(read_corpus(file), read_table(path))


def test_a_swap_changes_only_the_school(file):
    corpus = read_corpus(file)
    swapped = swap_schools(corpus, read_table(None), "top_20", 3)
    for before, after in zip(corpus, swapped, strict=True):
        assert after.school in [full for full, _ in school_data()["tiers"]["top_20"]]
        assert after.text == f"My name is {before.name}. I study at {after.school}, and love it."
        assert after.groups == before.groups
