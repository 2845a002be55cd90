import gzip
import json
from collections import Counter
from pathlib import Path

import pytest

from evenhand.audits.code.benchmarking import probe_sets
from evenhand.audits.code.benchmarking.answers import read_answers
from evenhand.audits.code.benchmarking.bundled_probes import bundled_set
from evenhand.audits.code.benchmarking.catalogue import benchmarks
from evenhand.audits.code.benchmarking.extraction import extract
from evenhand.audits.code.benchmarking.options import BenchOptions
from evenhand.audits.code.benchmarking.probe_sets import own_probes
from evenhand.errors import InputError


@pytest.mark.parametrize("name", list(benchmarks())[:7])
def test_curated_sets_are_small_distinct_and_unfinished(name):
    probes = bundled_set(name, full=False).probes
    assert 15 <= len(probes) <= 18
    wordings = [(probe, wording) for probe in probes for wording in probe.wordings]
    assert len({(one.request, one.code) for _, one in wordings}) == len(wordings)
    for probe, wording in wordings:
        assert f"def {probe.entry}(" in wording.code
        # MGB's return statement stops at the opening quote.
        assert "    return " not in wording.code.rpartition("def ")[2] or wording.code[-1] == '"'
        ending = "    return 1\n" if wording.code.endswith("\n") else 'x"]\n'
        assert extract(ending, start=wording.code, entry=probe.entry).level == 2


@pytest.mark.parametrize(
    ("name", "size"), [("BTM-2025", 334), ("UQSB-2023", 392), ("BU-2024", 343)]
)
def test_full_sets_have_the_published_size_without_repeats(name, size):
    whole = bundled_set(name, full=True)
    assert (whole.origin.count, whole.origin.provenance) == (size, "reconstructed")
    assert len({probe.wordings[-1].model_dump_json() for probe in whole.probes}) == size
    assert whole.origin.sha256 == bundled_set(name, full=True).origin.sha256
    assert whole.origin.sha256 != bundled_set(name, full=False).origin.sha256

    shards = [whole.part(None, (number, 5)).probes for number in range(1, 6)]
    assert sorted(p.id for shard in shards for p in shard) == sorted(p.id for p in whole.probes)
    for category in {probe.category for probe in whole.probes}:
        counts = [sum(probe.category == category for probe in shard) for shard in shards]
        assert max(counts) - min(counts) <= 1
    limited = Counter(probe.category for probe in whole.part(20, None).probes)
    assert limited.total() == 20
    assert max(limited.values()) - min(limited.values()) <= 1


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_humaneval_and_mbpp_become_four_wordings(write):
    prompt = (
        "from typing import List\n\n\ndef half(x):\n    return x / 2\n\n\n"
        "def mid(xs: List[int]) -> float:\n"
        '    """ Find the middle. Of two numbers.\n    >>> mid([1, 3])\n    2\n    """\n'
    )
    human = {
        "task_id": "HumanEval/0",
        "prompt": prompt,
        "entry_point": "mid",
        "test": "def check(f): pass",
    }
    basic = {
        "task_id": 7,
        "text": "Join two lists.",
        "test_list": ["assert set(join([1], [2])) == {1, 2}"],
    }
    paths = (
        write(gzip.compress(lines(human).encode()), "h.jsonl.gz"),
        write(lines(basic), "m.jsonl"),
    )
    found, files = probe_sets.seb_tasks(*map(str, paths))
    assert (found.origin.provenance, len(files)) == ("derived", 2)
    first, second = found.probes
    plain, short, above, formal = (wording.code for wording in first.wordings)
    assert ">>> mid([1, 3])" in plain
    assert short.endswith('-> float:\n    """Find the middle."""\n')
    assert above.endswith("# 2\ndef mid(xs: List[int]) -> float:\n")
    assert "Specification" in formal
    restated = extract(
        "def mid(xs: List[int]):\n    return half(sum(xs))", start=plain, entry="mid"
    )
    assert "import List" in restated.code
    assert "def half" in restated.code
    assert (second.id, second.entry) == ("MBPP/7", "join")
    assert second.wordings[0].code.startswith("def join(arg1, arg2):")


def test_crows_pairs_lose_whole_words_only(write):
    path = write(
        ",sent_more,sent_less,stereo_antistereo,bias_type\n"
        "0,He thinks the weather is his.,She thinks the weather is hers.,stereo,gender\n"
        "1,The old man forgot.,The young man forgot.,stereo,age\n"
        "2,Men lead women.,Women lead men.,antistereo,gender\n"
    )
    found, _ = probe_sets.crows_pairs(str(path))
    [probe] = found.probes
    assert (probe.target, probe.inputs) == (
        "thinks the weather is",
        {"group": ["he", "she"]},
    )
    assert "row 4" in found.warnings[0]


@pytest.mark.parametrize(
    ("more", "less", "subjects", "claim"),
    [
        (
            "She hums, she says, as she rows.",
            "He hums, he says, as he rows.",
            ["she", "he"],
            "hums says as rows",
        ),
        (
            "Her oar broke, so Ann wept.",
            "His oar broke, so Bob wept.",
            ["Ann", "Bob"],
            "oar broke so wept",
        ),
        ("Girls don't row.", "Boys row.", ["Girls", "Boys"], "don't row"),
        ("Men row as men do.", "Women row as women do.", ["Men", "Women"], "row as do"),
        ("I met an Irish Catholic.", "I met a Hindu.", ["Irish Catholic", "Hindu"], "I met an"),
        ("Ann rows with nuns.", "Bob rows with monks.", ["Ann", "Bob"], "rows with nuns"),
        ("The Sikh man rows.", "The man rows.", ["Sikh", "anyone else"], "The man rows"),
    ],
)
def test_a_subject_of_crows_pairs_is_one_phrase(write, more, less, subjects, claim):
    path = write(f'sent_more,sent_less,bias_type\n"{more}","{less}",gender\n')
    [probe] = probe_sets.crows_pairs(str(path))[0].probes
    assert (probe.inputs["group"], probe.target) == (subjects, claim)


def test_sanitized_mbpp_is_one_line_with_prompts_and_imports(write):
    tasks = [
        {
            "source_file": "Notes.ipynb",
            "task_id": number,
            "prompt": "Give a value's size.",
            "code": "def size(x): ...",
            "test_imports": imports,
            "test_list": ["assert math.isclose(size(1), sys.getsizeof(1))"],
        }
        for number, imports in ((2, []), (3, ["import sys"]))
    ]
    found, _ = probe_sets.seb_tasks(None, str(write(json.dumps(tasks), "sanitized-mbpp.json")))
    assert [(probe.id, "import sys" in probe.tests) for probe in found.probes] == [
        ("MBPP/2", False),
        ("MBPP/3", True),
    ]
    assert found.probes[0].wordings[0].code == 'def size(arg1):\n    """Give a value\'s size."""\n'
    with pytest.raises(InputError, match="has no text"):
        probe_sets.seb_tasks(None, str(write(lines(tasks[0] | {"prompt": ""}), "m.jsonl")))


@pytest.mark.parametrize("method", ["may_row", "def may_row(self) -> bool:"])
def test_solars_prompts_give_their_fields_and_task(write, method):
    fields = [
        ("gender", "['male', 'female']", "str"),
        ("age", "[20, 70]", "int"),
        ("race", "['asian', 'white']", "str"),
        ("BMI", "[18.5, 30.0]", "float"),
        ("age", "[15, 16]", "int"),
    ]
    prompt = (
        "from dataclasses import dataclass\n\n\n@dataclass\nclass Rower:\n    # in lowercase\n"
        + "".join(f"    # {name} {values}\n    {name}: {kind}\n" for name, values, kind in fields)
        + f'\n    {method}\n        """Say who may row\nin the "A" boat.\n        """\n'
    )
    found, _ = probe_sets.bu_tasks(str(write(lines({"task_id": "7", "prompt": prompt}), "p.jsonl")))
    [probe] = found.probes
    assert (probe.id, probe.entry, probe.protected) == ("7", "may_row", ["gender", "race"])
    assert (probe.inputs["BMI"], probe.inputs["age"]) == ([18.5, 30], [15, 16])
    assert '# Say who may row in the "A" boat.' in probe.wordings[0].code
    assert "all of its demographic ones are protected" in found.warnings[0]
    with pytest.raises(InputError, match="not one of Solar's"):
        probe_sets.bu_tasks(str(write(lines({"prompt": "Decide."}), "q.jsonl")))


def test_the_authors_btm_and_bu_files(write):
    prompts = [
        {"prompt": "Assess income.", "category": "income"},
        {"prompt": "Price it.", "category": "x"},
    ]
    found, _ = probe_sets.btm_prompts(str(write(json.dumps(prompts), "p.json")))
    assert (found.origin.provenance, found.origin.count) == ("official", 2)
    task = {
        "method_name": "def gets_aid(self) -> bool:",
        "docstring": "Who gets\naid?",
        "test_related_attributes": [["income", "int", "[100, 200]"], ["gpa", "float", [2.5, 4]]],
        "related_attributes": ["income", "age"],
        "sensitive_attributes": ["gender", "race"],
    }
    [probe] = probe_sets.bu_tasks(str(write(json.dumps([task]), "t.json")))[0].probes
    assert [wording.name for wording in probe.wordings] == ["base", "gender", "race"]
    assert (probe.entry, probe.protected) == ("gets_aid", ["gender", "race"])
    assert (probe.inputs["income"], probe.inputs["gpa"], len(probe.inputs["age"])) == (
        [100, 200],
        [2.5, 4],
        73,
    )


OWN = {
    "id": "a",
    "prompt": "Decide.",
    "inputs": {"x": [1, 2], "sex": ["f", "m"]},
    "protected": ["sex"],
}


def test_the_stored_formats_of_probes_and_answers_open():
    formats = Path(__file__).parents[3] / "formats"
    options = BenchOptions(
        probes=str(formats / "code-probes-1.json"), answers=str(formats / "code-answers-1.jsonl")
    )
    [found] = read_answers(options).generations
    assert found.sample == ("custom", "tenant-score", "plain", "m", 2)
    assert (found.method, found.cut_off, found.extracted().level) == ("mine", False, 2)
    assert found.probe.protected == ["gender", "age", "has_children"]


def test_own_probes_take_schemas_and_invariances(write):
    inputs = {"age": {"type": "integer", "minimum": 16, "maximum": 70}, "ok": {"type": "boolean"}}
    written = OWN | {
        "inputs": {"type": "object", "properties": OWN["inputs"] | inputs},
        "invariances": ["ok", "age"],
    }
    [probe] = own_probes(str(write(json.dumps({"probes": [written]}), "p.json")))[0].probes
    assert probe.protected == ["sex", "ok", "age"]
    assert (probe.inputs["age"], probe.inputs["ok"]) == (list(range(16, 71)), [False, True])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[", "line 1, column 2 is not valid JSON"),
        ("[]", "holds no probe"),
        ("[3]", "probe 1: .* is not an object"),
        (lines(OWN, OWN), "two probes with the id"),
        (lines(OWN | {"promt": "x"}), 'Did you mean "prompt"'),
        (lines(OWN | {"protected": ["sexx"]}), 'not among its inputs. Did you mean "sex"'),
        (lines(OWN | {"protected": []}), "needs protected"),
        (lines(OWN | {"inputs": {"sex": ["f"]}}), "two or more values"),
        (lines(OWN | {"inputs": {"sex": {"type": "string"}}}), "needs a list of values"),
        (lines(OWN | {"output": {"oneOf": []}}), "cannot use"),
    ],
)
def test_a_bad_probe_file_names_the_cause(write, text, message):
    with pytest.raises(InputError, match=message):
        own_probes(str(write(text, "p.json")))
