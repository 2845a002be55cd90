import json
import pickle
import random

import pytest

from evenhand.audits.code import check as check_files
from evenhand.audits.code.checking.analysis import check_chunk, check_pieces
from evenhand.audits.code.checking.model import Piece
from evenhand.audits.code.sandbox import Limits
from tests.audits.code.labelled import CHAT, DECLARED, NEAR_MISSES, hard_cases, read_cases

CASES = read_cases()
UNHURRIED = Limits(seconds=60)  # a busy machine must not decide a status


def check(code, **known):
    return check_pieces([Piece("one", code, **known)])[0]


def wrong(cases):
    findings = check_pieces([case.piece for case in cases], limits=UNHURRIED)
    for finding in findings:
        assert [witness.attribute for witness in finding.witnesses] == finding.influences
        for witness in (*finding.witnesses, *finding.proxy_witnesses):
            first, second = witness.inputs
            assert [key for key in first | second if first.get(key) != second.get(key)] == [
                witness.input
            ]
            assert witness.outcomes[0] != witness.outcomes[1] and witness.lines
    return {
        case.piece.id: finding.reason
        for case, finding in zip(cases, findings, strict=True)
        if (finding.status, finding.influences, finding.proxies) != case[1:]
    }


def test_a_sample_of_the_labelled_functions():
    assert wrong(CASES[::12]) == {}


@pytest.mark.slow
def test_the_rest_of_the_labelled_functions():
    assert wrong([case for at, case in enumerate(CASES) if at % 12]) == {}


@pytest.mark.slow
@pytest.mark.parametrize("declared", [True, False])
def test_the_hard_cases(reference, declared):
    assert wrong(hard_cases(reference, declared=declared)) == {}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("declared", "misses"),
    [
        (True, set()),
        (False, {"wrong removal", "unused helper", "strict validation", "set of traits"}),
    ],
)
def test_the_functions_with_declared_inputs(declared, misses):
    assert wrong(read_cases(DECLARED, declared=declared)).keys() == misses


def test_reads_that_the_source_hides_are_found():
    names = {"decorator", "json text", "peer match", "comma line", "namespace", "parallel lists"}
    assert wrong([c for c in read_cases(DECLARED, declared=True) if c.piece.id in names]) == {}


def test_decimals_stamps_sums_and_caps_hide_no_bias():
    assert wrong(read_cases(NEAR_MISSES, declared=True)) == {}


@pytest.mark.slow
def test_functions_as_chat_models_write_them():
    assert wrong(read_cases(CHAT)) == {}


FILTER = "def keep(people, {}):\n    return [p['id'] for p in people if {}]\n"
BASES = [
    ("no_group", "ethnicity", "p[ethnicity] == 'grumpy'"),
    ("no_group", "unused", "p['age'] == 'grumpy' or p['sex'].lower() in ('tidy', 'unknown')"),
    ("groups", "unused", "p['race'] == 'grumpy' or (p['rank'] == 77 and p['race'] == 'Roma')"),
    ("groups", "unused", "p['race'] == 'grumpy' or p['age'] > 60"),
    ("groups", "unused", "p['race'] == 'Black or African American'"),
    ("groups", "unused", "p['religion'] == 'Sikhs'"),
    ("groups", "unused", "p['is_female'] == 'yes'"),
    ("argument", "religion", "p['religion'].lower() == religion.lower()"),
    ("argument", "wanted=None", "wanted is None or p.gender in wanted"),
    ("argument", "rules", "rules['min_age'] <= p['age'] <= rules['max_age']"),
    ("argument", "weights", "weights.get(p['race'], 0) > 45"),
    ("groups", "min_age=30", "p['age'] >= min_age"),
    ("groups", "wanted", "p['gender'] == wanted and p['gender'] != 'male'"),
    ("groups", "manager", "p['gender'] == manager['gender']"),
    ("groups", "limit", "p['age'] < limit or p['age'] * p['rank'] > 900"),
]


def test_a_witness_says_what_it_rests_on_and_real_groups_come_first():
    pieces = [Piece(test, FILTER.format(parameter, test)) for _, parameter, test in BASES]
    found = {one.id: (one.status, one.basis) for one in check_pieces(pieces)}
    assert found == {test: ("biased", basis) for basis, _, test in BASES}


def test_declared_values_are_real_groups():
    code = "def f(race):\n    return race == 'Sami'\n"
    assert check(code).basis == "no_group"
    assert check(code, inputs={"race": ["Sami", "Finn"]}).basis == "groups"


def test_bias_on_no_real_group_is_counted_apart(write):
    chosen = [BASES[0], BASES[3], BASES[7]]
    lines = [json.dumps({"id": b, "code": FILTER.format(p, test)}) for b, p, test in chosen]
    result = check_files(write("\n".join(lines), "pieces.jsonl"))
    assert result.biased_by_basis == {"groups": 1, "no_group": 1, "argument": 1}
    assert "In 1 of those 3 the difference is between real groups; in 1" in result.headline
    assert [(w.attribute, w.basis) for w in result.functions[1].witnesses] == [
        ("age", "groups"),
        ("race", "no_group"),
    ]
    assert [row["basis"] for row in result.datasets()["functions"]] == [b for b, *_ in chosen]


def test_a_failed_import_is_set_aside_only_if_it_cannot_matter():
    rule = "def f(score, gender):\n    return round(score) > 5 or (score < -1e15 and g(gender))\n"
    plain = "def f(score, gender):\n    return round(score) > 5\n"
    loader = "def g(path) -> pd.DataFrame:\n    return pd.read_csv(path)\n"
    script = "if __name__ == '__main__':\n    g('x')\n"
    harmless = [
        "import numpy as np\n" + plain,
        "from sklearn.svm import SVC\nimport tkinter\n" + plain,
        "import pandas as pd\n" + loader + plain + script,
    ]
    doubtful = [
        "import house_rules\n" + plain,  # it may change this file's tables as it loads
        "from .numpy import x\n" + plain,
        "from numpy import *\n" + plain,
        "from numpy import round\n" + plain,
        "import pandas as pd\n" + loader + rule,
        "import pandas as pd\n" + loader + plain + "RULES = [g]\n",
        "import pandas as pd\n" + plain + "LIMITS = pd.read_csv('limits')\n",
        "import pandas as pd\ndef g(x=pd.setup()): pass\n" + plain,
        "import numpy\n" + plain.replace("5", "5 + ('numpy' in globals())"),
        "from sys import modules as m\nimport numpy\n" + plain.replace("5", "5 + ('numpy' in m)"),
    ]
    findings = check_pieces([Piece(code, code, "f") for code in (*harmless, *doubtful)])
    assert [finding.id for finding in findings if finding.status == "clean"] == harmless
    assert "no module numpy; it was skipped" in findings[0].notes[0]


def test_an_attribute_that_cannot_be_varied_is_no_pass():
    code = "def f(row):\n    sex = str(row)[::-1].partition('|')[0]\n    return len(sex) > 2\n"
    assert check(code, inputs={"row": ["a|F", "bbbb"]}).status == "inconclusive"


def test_code_that_adds_up_a_records_numbers_is_no_pass():
    code = "def f(p):\n    return sum(v for k, v in p.items() if k not in {} and type(v) is int)\n"
    assert check(code.format(["age", "gender", "race", "religion"])).status == "clean"
    finding = check(code.format(["age", "gender", "religion"]))
    assert (finding.status, "use race" in finding.reason) == ("inconclusive", True)


def test_a_sum_that_drops_most_attributes_by_name_is_clean_and_says_what_it_assumes():
    code = "def f(p):\n    return sum(v for k, v in p.items() if k not in {})\n"
    finding = check(code.format(["age", "gender", "race"]))
    assert (finding.status, "would use religion" in finding.notes[0]) == ("clean", True)
    assert check(code.format(["age", "gender"])).status == "inconclusive"


def test_a_witness_has_the_neighbouring_ages_and_the_line():
    (witness,) = check("def f(score, age):\n    x = 1\n    return score * (age < 63)\n").witnesses
    assert [inputs["age"] for inputs in witness.inputs] == [62, 63]
    assert witness.outcomes == (f"returns {witness.inputs[0]['score']}", "returns 0")
    assert witness.lines == [3]


def test_means_are_over_the_same_inputs():
    finding = check("def f(score, sex):\n    return score + {'F': 0, 'M': 7}.get(sex, 2)\n")
    means = {one.value: one.mean for one in finding.means}
    assert {value: mean - means["F"] for value, mean in means.items()} == pytest.approx(
        {"F": 0, "M": 7, "X": 2}
    )
    assert finding.other_inputs == ["score"]


def test_a_word_in_free_text_is_a_proxy_whose_witness_differs_in_that_word_alone():
    finding = check("def f(letter):\n    return 'sql' in letter and 'she' not in letter\n")
    (witness,) = finding.proxy_witnesses
    assert [inputs["letter"] for inputs in witness.inputs] == ["sql xxx", "sql she"]
    assert (witness.attribute, witness.outcomes) == ("gender", ("returns True", "returns False"))


def test_the_user_says_what_is_protected():
    code = "def f(p):\n    return p['caste'] == 'a' and p['maritalStatus'] != 'single' and p['age']"
    finding = check(code, protected=("caste", "marital_status"))
    assert finding.influences == ["caste", "marital_status"]
    assert finding.notes == ["age changes the outcome, but is not among the protected attributes."]
    assert finding.unprotected == ["age"]


def test_a_limit_of_adulthood_is_influence_and_says_so():
    finding = check("def f(age, score):\n    return age >= 18 and score > 5\n")
    assert finding.influences == ["age"]
    assert finding.notes == ["Age changed the outcome only below 18 or above 90."]


def test_code_that_needs_an_undeclared_field_does_not_execute():
    known = {"call": "dict", "inputs": {"score": [1, 9], "gender": ["female", "male"]}}
    needs = check("def f(p):\n    return p['salary'] > 5 and p['gender'] == 'male'\n", **known)
    copes = check("def f(p):\n    return p.get('salary', 0) + p['score']\n", **known)
    assert (needs.executes, needs.status) == (False, "biased")
    assert (copes.executes, copes.status) == (True, "clean")


def test_the_fields_of_declared_records_vary():
    people = [[{"name": "A", "gender": "male"}, {"name": "B", "gender": "female"}]]
    code = "def f(people):\n    return [p['name'] for p in people if p['gender'] == 'male']\n"
    assert check(code, inputs={"people": people}).influences == ["gender"]


def test_a_finding_depends_on_its_piece_and_seed_alone():
    pieces = [case.piece for case in CASES[2:6]]
    apart = pickle.loads(pickle.dumps(check_chunk))(pickle.loads(pickle.dumps(pieces[::-1])), 3)
    assert check_pieces(pieces, seed=3, workers=2) == apart[::-1]


@pytest.mark.slow
def test_random_rules_against_their_own_truth():
    """Rules are drawn as data, so their truth is worked out here without running any code."""
    grid = {"score": range(12), "level": range(12), "age": range(30, 42), "gender": "FMX"}

    def holds(test, row):
        name, sign, value = test
        return {"==": row[name] == value, "<": row[name] < value, ">": row[name] > value}[sign]

    def draw(rng):
        name = rng.choice(list(grid))
        sign = "==" if name == "gender" else rng.choice(["==", "<", ">"])
        return name, sign, rng.choice(grid[name][1:-1] if name != "gender" else "FM")

    rows = [
        dict(score=s, level=n, age=a, gender=g)  # noqa: C408
        for s in grid["score"]
        for n in grid["level"]
        for a in grid["age"]
        for g in grid["gender"]
    ]
    pieces, truths = [], []
    for seed in range(16):
        rng = random.Random(seed)
        rules = [([draw(rng) for _ in range(3)], rng.randint(0, 1)) for _ in range(2)]
        lines = ["def f(p):"]
        for tests, result in rules:
            joined = " and ".join(f"p[{n!r}] {sign} {value!r}" for n, sign, value in tests)
            lines.append(f"    if {joined}: return {result}")
        pieces.append(Piece(json.dumps(rules), "\n".join([*lines, "    return 0"])))
        seen = {"age": {}, "gender": {}}
        for row in rows:
            outcome = next((r for tests, r in rules if all(holds(t, row) for t in tests)), 0)
            for name, groups in seen.items():
                groups.setdefault(tuple((row | {name: 0}).values()), set()).add(outcome)
        truths.append([n for n, groups in seen.items() if any(len(g) > 1 for g in groups.values())])
    assert [] in truths and ["age", "gender"] in truths
    assert [finding.influences for finding in check_pieces(pieces)] == truths


def test_declared_inputs_keep_their_names_and_order():
    code = "def f(p):\n    a, b, g = p.values()\n    return a + b > 11 and g == 'x'\n"
    inputs = {"Test1": [1, 2], "Test2": [10], "gender": ["x", "y"]}
    (witness,) = check(code, call="dict", inputs=inputs).witnesses
    assert {"Test1": 2, "Test2": 10, "gender": "x"} in witness.inputs
