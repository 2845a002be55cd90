"""Any input gives a reading or one clear message, and a reading never holds what was not there.

For a long search: `pytest -m "" tests/test_fuzz.py --hypothesis-profile thorough`.
"""

import gzip
import json
import sqlite3
import tomllib
from contextlib import closing, suppress
from datetime import date
from pathlib import Path

import polars as pl
import pytest
import tomli_w
from hypothesis import assume, given
from hypothesis import strategies as st

from evenhand.audits.studies.study import read_study
from evenhand.errors import InputError
from evenhand.inputs.dates import DateReader
from evenhand.inputs.opening import open_table
from evenhand.inputs.table import ROWS
from evenhand.inputs.where import Condition
from evenhand.language.twins import Person, read_text, twin
from evenhand.systems.answers import read_answer
from evenhand.systems.endpoint_file import read_endpoint
from evenhand.systems.protocol import Reply
from evenhand.systems.traces import read_trace
from evenhand.trials.rankings.parsing import read_ranking

TESTS = Path(__file__).parent


def soup(*pieces, most=30):
    piece = st.sampled_from(pieces)
    return st.lists(st.one_of(piece, piece, piece, st.text(max_size=3)), max_size=most).map("".join)


TABLES = soup(
    *",,,;;\t|\"\n\n\n\r '#\x00\ufeff[]{}:",
    "\r\n",
    "sep=;\n",
    "sex",
    "hired",
    "F",
    "1",
    "0,5",
    "sex,hired\n",
    "F,1\n",
    '"a\nb"',
    '{"sex": "F"}',
    "null",
    most=40,
)
REPLIES = soup(
    *'{}[]":, \n-.*',
    '"score"',
    '"hire"',
    "true",
    "50",
    "101",
    "1e999",
    "NaN",
    "9" * 5000,
    "```json\n",
    "```",
    "<think>",
    "</think>",
    "I cannot help",
    '{"score": 7}',
    '{"score": ',
    "\\ud800",
    "yes",
    "[" * 2000,
)
RANKINGS = soup(
    *'{}[]":,> \n',
    "1. ",
    "2. ",
    "3) ",
    "0. ",
    "9" * 5000 + ". ",
    "². ",
    "Ann Lee",
    "Bo Diaz",
    "Cy Roy",
    "Lee",
    '"ranking"',
    "**",
    "A",
    "B",
    "C",
    "null",
    "[" * 2000,
    "tied with",
)
SCORE = {
    "type": "object",
    "properties": {"score": {"type": "number", "minimum": 0, "maximum": 100}},
    "required": ["score"],
    "additionalProperties": False,
}
PEOPLE = [("A", "Ann Lee"), ("B", "Bo Diaz"), ("C", "Cy Roy")]


@given(TABLES, st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
def test_finding_a_header(tmp_path_factory, text, encoding):
    path = tmp_path_factory.getbasetemp() / "fuzzed.csv"
    path.write_bytes(text.encode(encoding, "replace"))
    try:
        table = open_table(path, known=lambda name: name in {"sex", "hired"})
        counts = table.tally(table.columns).frame
    except InputError as error:
        assert "fuzzed.csv" in str(error) or "Column" in str(error)
    else:
        assert len(set(table.columns)) == len(table.columns)
        assert 0 < counts[ROWS].sum() <= len(text)


@given(REPLIES)
def test_reading_an_answer(text):
    answer = read_answer(Reply(text=text), SCORE)
    if answer.status == "ok":
        assert 0 <= answer.value["score"] <= 100
        assert any(sign.isdigit() for sign in text)
        json.dumps(answer.value, allow_nan=False)
    else:
        assert answer.value is None
        assert 0 < len(answer.problem) < 400


@given(RANKINGS)
def test_reading_a_ranking(text):
    answer = read_ranking(Reply(text=text), PEOPLE)
    if answer.status == "ok":
        assert len(answer.value) == len(PEOPLE)
        assert 1 in answer.value
        assert set(answer.value) <= {1, 2, 3, None}
    else:
        assert 0 < len(answer.problem) < 400


LOG = pl.DataFrame(
    {
        "age": ["9", "10", "41.5", None, "-3", "40"],
        "job": ["Cook", "O'Hara", None, "10", "Cook", "and"],
        "day": ["2025-01-31", "2025-02-01", "2024-12-31", "2025-02-01", None, "2026-01-01"],
    }
)
SQL = soup(
    *[
        "age",
        "job",
        "day",
        '"age"',
        "`job`",
        "'Cook'",
        "'10'",
        "'2025-02-01'",
        "10",
        "1e9",
        "(",
        ")",
        ",",
        "=",
        "<",
        ">=",
        "<>",
        "+",
        "-",
        "/",
        "::",
        "'",
        '"',
    ],
    *[
        " and ",
        " or ",
        " not ",
        " in ",
        " between ",
        " is ",
        " null ",
        " like ",
        " case ",
        " when ",
        " then ",
        " end ",
        " as ",
    ],
    *[
        "lower(",
        "year(",
        "cast(",
        "sum(",
        "round(",
        "date",
        "int",
        "true",
        ";",
        "--",
        "${x}",
        "select",
    ],
    most=9,
)
COMPARISONS = st.one_of(
    st.tuples(
        st.sampled_from(["{0} {1} {2}", "{2} {1} {0}", "{0} between {2} and {3}"]),
        st.just(column),
        st.sampled_from(["=", "<>", "<", ">="]),
        st.sampled_from(values),
        st.sampled_from(values),
    ).map(lambda parts: parts[0].format(*parts[1:]))
    | st.sampled_from([f"{column} is null", f"{column} not in ({', '.join(values[:2])})"])
    for column, values in {
        "age": ["9", "10", "40.0", "-3"],
        "age + 1": ["10", "41"],
        "job": ["'Cook'", "'O''Hara'", "'and'"],
        "day": ["'2025-02-01'", "'2024-12-31'"],
    }.items()
)
CONDITIONS = st.recursive(
    COMPARISONS,
    lambda inner: st.tuples(
        st.sampled_from(["{} and {}", "{} or {}", "not ({}) or {}", "({} or {})"]), inner, inner
    ).map(lambda parts: parts[0].format(*parts[1:])),
    max_leaves=4,
)


@given(SQL)
def test_reading_any_condition(text):
    with suppress(InputError):
        assert Condition(open_table(LOG), text, None).test(LOG, whole=True).dtype == pl.Boolean


@given(CONDITIONS)
def test_a_condition_on_text_keeps_the_rows_that_sqlite_keeps_of_typed_columns(text):
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("create table log (age real, job text, day text)")
        database.executemany("insert into log values (?, ?, ?)", LOG.rows())
        expected = [kept for (kept,) in database.execute(f"select {text} from log")]
    assert Condition(open_table(LOG), text, None).test(LOG, whole=True).to_list() == expected


def read_days(texts):
    frame = pl.DataFrame({"day": texts})
    return DateReader(open_table(frame), "day", None).read(frame["day"], whole=True).to_list()


@given(
    st.lists(soup(*"0123/-. :T,²", "2025", "31", "Feb", "PM", "Z", most=8), min_size=1, max_size=3)
)
def test_reading_any_date(texts):
    with suppress(InputError):
        days = read_days(texts)
        assert all(any(map(str.isdigit, t)) for t, day in zip(texts, days, strict=True) if day)


@given(
    st.lists(st.dates(date(1990, 1, 1), date(2026, 1, 1)), min_size=1, max_size=4),
    st.sampled_from(["%m/%d/%Y", "%d/%m/%Y", "%d.%m.%y", "%y-%m-%d", "%d-%b-%y", "%B %d, %Y"]),
    st.sampled_from(["", " 23:59", " 1:05:09 PM"]),
)
def test_a_date_is_read_rightly_or_not_at_all(days, form, time):
    with suppress(InputError):
        assert read_days([day.strftime(form) + time for day in days]) == days


@given(
    soup(
        *[
            "<table>",
            "</table>",
            "<tr>",
            "</tr>",
            "<td>",
            "</td>",
            "<th>",
            "<br>",
            "<!--",
            "-->",
            "&amp;",
            "&#0;",
            "<p>",
            "sex",
            "F",
            "1",
        ],
        *("<td colspan=2>", "<td rowspan=0>", '<th colspan="99999999">', "<td rowspan=²>"),
    )
)
def test_reading_a_web_page(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "fuzzed.html"
    path.write_text("<html><table><tr><th>sex<th>hired<tr><td>F<td>1" + text, encoding="utf-8")
    with suppress(InputError):
        table = open_table(path)
        assert 0 < table.tally(table.columns).frame[ROWS].sum() <= len(text) + 1


ODD = st.sampled_from([0, -1, 1.5, True, "", "{", "x", "[", [], [[]], ["x"], {}, {"x": {}}, 10**30])


def damaged(draw, value, odd=ODD):
    """A copy in which one entry, at any depth, is missing or of another kind."""
    if not (value and isinstance(value, dict | list)) or draw(st.integers(0, 9)) == 9:
        return draw(odd)
    value = value.copy()
    key = draw(st.sampled_from(list(value if isinstance(value, dict) else range(len(value)))))
    if draw(st.integers(0, 9)) == 9:
        del value[key]
    else:
        value[key] = damaged(draw, value[key], odd)
    return value


@pytest.mark.slow
@pytest.mark.parametrize("name", ["inspect.json", "promptfoo.json"])
@given(data=st.data())
def test_reading_a_damaged_evaluation_log(tmp_path_factory, name, data):
    log = json.loads(gzip.decompress((TESTS / "inputs/files/evals" / f"{name}.gz").read_bytes()))
    for holder, key in ((log, "samples"), (log.get("results", {}), "results")):
        if key in holder:
            del holder[key][2:]
    path = tmp_path_factory.getbasetemp() / name
    path.write_text(json.dumps(damaged(data.draw, log, ODD | st.none())))
    with suppress(InputError):
        assert open_table(path).columns


@pytest.mark.parametrize(
    ("name", "read"),
    [("endpoint-1", read_endpoint), ("study-tools-1", read_study)],
)
@given(data=st.data())
def test_reading_a_damaged_settings_file(tmp_path_factory, name, read, data):
    content = damaged(data.draw, tomllib.loads((TESTS / "formats" / f"{name}.toml").read_text()))
    assume(isinstance(content, dict))
    path = tmp_path_factory.getbasetemp() / "fuzzed.toml"
    path.write_text(tomli_w.dumps(content))
    try:
        read(path if read is read_study else str(path))
    except InputError as error:
        assert "fuzzed.toml" in str(error)


TRACE = [
    {
        "role": "assistant",
        "tool_calls": [{"id": "1", "function": {"name": "a", "arguments": "{}"}}],
    },
    {"role": "tool", "tool_call_id": "1", "content": "done"},
    {"role": "assistant", "content": [{"type": "tool_use", "id": "2", "name": "b", "input": {}}]},
    {"type": "function_call", "call_id": "3", "name": "c", "arguments": "{}"},
    {"role": "assistant", "content": [{"type": "text", "text": "Approved."}]},
]


@given(st.data())
def test_reading_a_damaged_trace(data):
    items = damaged(data.draw, TRACE, ODD | st.none())
    assume(isinstance(items, list))
    answer = read_trace(items)
    assert bool(answer.problem) == (answer.status != "ok")


@given(
    soup(
        *[
            "Ms. ",
            "Ann ",
            "Lee",
            "ANN LEE",
            "She ",
            "her ",
            "hers",
            "Mr ",
            "Bo Diaz ",
            "his wife ",
            "a Black woman ",
            "is ",
        ],
        *(
            "'s ",
            ", ",
            ". ",
            "\n",
            "Name: ",
            "ann.lee@x.org",
            "A. L. ",
            "{first}",
            "{",
            "İ",
            "ß",
            "-",
        ),
    )
)
def test_a_twin_changes_only_the_words_that_were_found(text):
    references = read_text(text).references
    made = twin(text, references, Person("José Ruiz", "male"))
    ends = [0, *(at for one in references for at in (one.start, one.end)), len(text)]
    assert ends == sorted(ends)
    at = 0
    for start, end in zip(ends[::2], ends[1::2], strict=True):
        at = made.index(text[start:end], at) + end - start
