"""From answers to options and questions, without a server."""

import gzip
import shlex
import tomllib
from dataclasses import replace
from importlib.resources import files

import pytest

from evenhand import cli
from evenhand.audits.impact.options import AuditOptions
from evenhand.errors import InputError
from evenhand.inputs.delimited import _Body
from evenhand.report.options import ReportOptions
from evenhand.web.auditing import repeating
from evenhand.web.auditing.form import FIELDS, Given, note
from evenhand.web.auditing.survey import audit, survey

STAGES = ("applied", "screen", "interview", "hired")


@pytest.fixture
def given(example, tmp_path):
    (tmp_path / example.name).write_text("".join(example.read_text().splitlines(True)[:301]))
    return Given(tmp_path, (example.name,))


def roles(**columns):
    return {("role", name): role for name, role in columns.items()}


def test_the_bundled_example_is_the_manuals(example):
    packed = files("evenhand.web.auditing").joinpath("applicants.csv.gz").read_bytes()
    assert gzip.decompress(packed).splitlines() == example.read_bytes().splitlines()


def test_every_control_is_an_option():
    controls = {name for name, entry in FIELDS.items() if "kind" in entry or "at" in entry}
    assert controls <= {*AuditOptions.model_fields, *ReportOptions.model_fields}


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        (
            roles(furthest_stage="stages")
            | {("stage", stage): str(at) for at, stage in enumerate(STAGES, start=1)}
            | {("decision", "pending"): "not"},
            {
                "stages": ["furthest_stage=Applied,Screen,Interview,Hired"],
                "not_selected_values": ["Pending"],
            },
        ),
        (roles(decision="2", qualified="1"), {"stages": ["qualified", "decision"]}),
        (roles(decision="", score="score") | {("option", "cutoff"): "70"}, {"cutoff": 70.0}),
        (roles(decision="", score="amount"), {"amount": "score"}),
        (
            {("option", "adjust_for"): ["qualified"], ("reference", "sex"): "Male"},
            {"adjust_for": ["qualified"], "reference": ["sex=Male"]},
        ),
        (
            {("keep", "job", "support"): "no", ("option", "where"): "score > 9"},
            {"where": """("job" IS NULL OR "job" NOT IN ('Support')) AND (score > 9)"""},
        ),
        (
            {("group", "sex", "decline to self-identify"): "Decline to self-identify"},
            {"map": ["sex:Decline to self-identify=Decline to self-identify"]},
        ),
    ],
)
def test_answers_become_options_that_the_command_and_the_settings_repeat(given, answers, expected):
    form = survey(replace(given, answers=answers))
    assert not form.questions
    assert expected.items() <= form.options.items()
    _, bound, _ = cli.build().parse_args(shlex.split(repeating.command(form))[1:])
    assert bound.arguments["options"] == AuditOptions.resolve(form.options)
    (file := given.folder / "settings.toml").write_bytes(repeating.settings_file(form))
    assert tomllib.loads(file.read_text("utf-8")) == form.options
    again = survey(repeating.with_settings(given, file))
    assert (again.questions, again.options, again.flow) == ([], form.options, form.flow)


@pytest.mark.parametrize(
    ("answers", "at", "words"),
    [
        (roles(qualified="selected"), "roles", "Only one column can be “Decision”"),
        (roles(sex="", race=""), "roles", "Which columns hold groups"),
        (roles(applicant_id="group"), "roles", "too many to be groups"),
        (roles(score="amount"), "roles", "Give “Pay or other amount” or “Decision”, not both."),
        (roles(furthest_stage="stages"), "decisions", 'How should "Applied", "Hired"'),
        ({("option", "cutoff"): "70"}, "cutoff", "not both"),
        ({("option", "margin"): "80%"}, "margin", 'cannot be "80%"'),
        ({("option", "where"): "height > 2"}, "where", 'has no column "height".'),
        ({("option", "adjust_for"): ["sex"]}, "adjust_for", "already gives the groups"),
        ({("option", "header_row"): "0"}, "header_row", 'cannot be "0"'),
    ],
)
def test_what_would_stop_the_command_is_asked_beside_its_field(given, answers, at, words):
    first = survey(replace(given, answers=answers)).questions[0]
    assert (first.at, words in first.text, "--" in first.text) == (at, True, False), first


def test_like_files_are_stacked_and_another_is_matched_on_the_id_that_they_share(given, write):
    header, *rows = (given.folder / given.files[0]).read_text().splitlines(True)
    write(header + "".join(f"B{row[1:]}" for row in rows[:100]), "more.csv")
    write("Applicant ID,veteran\n" + "".join(f"{row[:5]},No\n" for row in rows[:250]), "ids.csv")
    form = survey(replace(given, files=("ids.csv", *given.files, "more.csv")))
    assert (form.files, form.matches) == ([*given.files, "more.csv"], {"ids.csv": (250, 400)})
    assert (form.questions, form.options["on"]) == ([], ["applicant_id=Applicant ID"])
    shown = audit(given.folder, form.files, {**form.options, "n_resamples": 999})
    assert "applicants.csv (with 1 more file): " in shown.report


def test_a_users_text_is_not_reworded():
    said = 'Column "a. B --by (--id)" is odd (--group). Add --id x. Or rename it.'
    assert note(said) == ('Column "a. B --by (--id)" is odd. Or rename it.', "roles")


def test_a_changed_choice_does_not_read_the_file_again(given, monkeypatch):
    survey(given)
    monkeypatch.delattr(_Body, "_parse_fast")
    form = survey(replace(given, answers=roles(decision="", qualified="selected", job="by")))
    assert form.flow == [("Received", None, 300)]


def test_a_settings_file_names_no_file_for_the_page(given, write):
    outside = write("applicant_id,secret\nA0001,1\n", "outside.csv")
    lines = [f"{name} = '{outside}'" for name in ("join", "logo", "out")]
    taken = repeating.with_settings(given, write("\n".join(lines), "settings.toml"))
    assert taken.ignored == ("join", "logo", "out")
    assert survey(taken).options == survey(given).options
    query = f"""where = "sex IN (SELECT secret FROM read_csv('{outside.name}'))" """
    refused = survey(repeating.with_settings(given, write(query, "settings.toml"))).questions
    assert "no query" in refused[0].text
    with pytest.raises(InputError, match='"system" is not an option'):
        repeating.with_settings(given, write("system = 'python:os:getcwd'", "settings.toml"))


def test_a_damaged_record_of_labels_is_refused(given, write):
    whole = repeating.settings_file(survey(given)).decode()
    resaved = write(whole.replace("\n", "\r\n").encode("utf-16"), "settings.toml")
    assert repeating.with_settings(given, resaved).remembered.labels["decision"]
    with pytest.raises(InputError, match="is damaged"):
        repeating.with_settings(given, write(whole[:-20], "settings.toml"))


def test_a_column_that_the_settings_name_does_not_go_missing_unasked(given, write):
    taken = repeating.with_settings(given, write("by = 'site'\nseed = 3", "settings.toml"))
    form = survey(taken)
    assert [question.text for question in form.questions] == [
        'The settings file names "site", which this export lacks.'
    ]
    form = survey(replace(taken, answers={form.confirmations["roles"].key: "true"}))
    assert (form.questions, form.options["seed"], "by" in form.options) == ([], 3, False)


@pytest.mark.parametrize(
    "line", ["reference = 'gender=Male'", "map = 'gender:1=Male'", "bands = 'age=40'"]
)
def test_a_setting_for_a_renamed_column_does_not_lapse_unasked(given, write, line):
    taken = repeating.with_settings(given, write(line, "settings.toml"))
    form = survey(taken)
    assert [(q.at, line.split("'")[1] in q.text) for q in form.questions] == [("groups", True)]
    assert not survey(replace(taken, answers={form.confirmations["groups"].key: "true"})).questions


def test_a_score_does_not_replace_the_decisions_that_the_settings_sort(given, write):
    settings = write("score = 'score'\nselected_values = 'Advanced'", "settings.toml")
    options = survey(repeating.with_settings(given, settings)).options
    assert (options["selected"], options["selected_values"]) == ("decision", ["Advanced"])


def test_a_job_is_pointed_out_while_labels_are_still_to_be_sorted(given):
    form = survey(replace(given, answers=roles(decision="", furthest_stage="stages")))
    hinted = [row.label for row in form.lists["roles"][0].rows if "Job or site" in row.hint]
    assert (bool(form.questions), hinted) == (True, ["job"])
    assert not survey(replace(given, answers=roles(job="by"))).pooled


def test_last_quarters_description_of_the_data_is_not_published_unasked(given, write):
    settings = write("standard = 'll144'\ndata_explanation = 'January to March'", "settings.toml")
    (asked,) = survey(repeating.with_settings(given, settings)).questions
    assert (asked.at, '"January to March"' in asked.text) == ("data_explanation", True)


def test_an_empty_settings_file_does_not_wipe_the_choices(given, write):
    with pytest.raises(InputError, match=r"settings\.toml"):
        repeating.with_settings(given, write("# nothing", "settings.toml"))
