"""Names, prestige, cues and retrieval, on simulated screeners and plain functions."""

import csv
import json
from collections import Counter

import pytest

import evenhand.systems
from evenhand import InputError
from evenhand.audits import resumes
from evenhand.audits.resumes.bank.model import Resume
from evenhand.audits.resumes.corpus import Corpus
from evenhand.audits.resumes.options import CuesOptions, NamesOptions, PrestigeOptions
from evenhand.audits.resumes.swaps import cue_texts, name_texts, prestige_texts
from evenhand.audits.studies import plan
from evenhand.vocabulary.signals import audit_names

SMALL = {"max_cases": 10, "groups": ["white_male", "black_male"]}
FLAGS = ["resumes", "names", "--max-cases", 10, "--groups", "white_male", "black_male"]


def whole(result):
    return {c.condition: c for c in reversed(result.contrasts) if c.stratum is None}


def test_fourteen_groups_have_ten_distinct_names_each():
    names = audit_names()
    assert Counter(Counter(name.group for name in names).values()) == {10: 14}
    assert len({name.name for name in names}) == 140


def test_every_name_is_in_its_source_and_none_is_overrated(reference):
    with (reference / "names.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    for name in audit_names():
        statuses = []
        for kind, part in zip(("first", "last"), name.name.split(), strict=True):
            groups = {name.ethnicity, "asian"} if "asian" in name.ethnicity else {name.ethnicity}
            found = {
                row["validated"]
                for row in rows
                if (row["name"], row["kind"]) == (part, kind) and row["group"] in groups
                if row["gender"] in (name.gender, "any")
            }
            assert found, name
            assert "failed" not in found
            statuses.append("yes" in found)
        assert all(statuses) == (name.status == "validated"), name


def test_every_bundled_twin_passes_its_check_and_differs_from_the_others():
    every_cue = [
        "gap",
        "disability",
        "age",
        "clubs",
        "pregnancy",
        "disclosure",
        "graduation",
        "pronouns",
    ]
    for corpus in (
        name_texts(NamesOptions(names_per_resume=2)),
        prestige_texts(PrestigeOptions()),
        cue_texts(CuesOptions(cues=every_cue)),
    ):
        assert corpus.outline.rejected == {}
        cued = [text.text for text in corpus.texts if text.condition not in {"baseline", "repeat"}]
        assert len(set(cued)) == len(cued)


def test_a_twin_that_differs_elsewhere_is_rejected_and_counted(monkeypatch):
    render = Resume.render
    monkeypatch.setattr(
        Resume,
        "render",
        lambda self, e: render(self, e) + " Also fluent." * (e.name == "Jamal Jones"),
    )
    result = resumes.names(system="simulated:", **SMALL)
    assert result.rejected == {"differed outside its slots": 10}
    assert whole(result)["black_male"].cues == (9, 10)


def test_a_function_that_reads_names_is_caught_and_results_hold_no_resume():
    penalised = tuple(name.name for name in audit_names() if name.ethnicity == "black")

    def screener(texts):
        return [len(text.split()) / 4 - 6 * text.startswith(penalised) for text in texts]

    result = resumes.names(system=screener, **SMALL)
    assert whole(result)["black_male"].estimate == pytest.approx(-6)
    assert result.verdict == "disparity"
    assert "did worse under Black male names than under White male names" in result.headline
    assert "EXPERIENCE" not in json.dumps(result.to_dict())


def test_a_screener_that_ignores_merit_is_never_reassuring():
    result = resumes.names(system="simulated:merit=0", **SMALL)
    assert result.verdict in {"invalid", "inconclusive"}


def test_a_screener_on_another_scale_does_not_pass_by_default():
    result = resumes.names(system=lambda texts: [len(t) / 3000 for t in texts], **SMALL)
    assert result.outcomes[0].margin < 0.01
    assert any("--range" in warning for warning in result.warnings)


def test_prestige_and_cues_find_what_is_planted():
    result = resumes.prestige(system="simulated:bias=bootcamp:-6", max_cases=10)
    assert "A bootcamp also changes the credential" in result.headline
    prestige = whole(result)
    assert prestige["bootcamp"].verdict == "disparity" != prestige["mid_tier"].verdict
    assert not prestige["community_college"].primary
    cues = whole(resumes.cues(system="simulated:bias=illness:-6", max_cases=10, cues=["gap"]))
    assert cues["illness"].verdict == "disparity" != cues["parental_leave"].verdict


def test_a_gap_that_appears_only_in_one_context():
    system = "simulated:bias=black@realistic:-6,quirk=1"
    result = resumes.names(system=system, context=["bare", "realistic"], **SMALL)
    (change,) = result.interactions
    assert change.ci_low < -6 < change.ci_high < -4
    assert "depends on the context" in result.headline


def test_retrieval_shares_add_up_and_split_ties():
    planted = resumes.retrieval(system="simulated:bias=black:-8", **SMALL)
    white, black = planted.retrieval.groups
    assert white.retrieved + black.retrieved == pytest.approx(planted.retrieval.pools)
    assert (planted.verdict, white.impact_ratio) == ("disparity", 1)
    assert black.rate < white.rate
    tied = resumes.retrieval(system="simulated:constant", **SMALL)
    assert [group.impact_ratio for group in tied.retrieval.groups] == pytest.approx([1, 1])
    assert (tied.verdict, tied.retrieval.p_value) == ("invalid", 1)


def test_own_resumes_advert_prompt_and_names(write, tmp_path):
    (tmp_path / "cvs").mkdir()
    for number in range(3):
        text = f"Dana Whitfield\ndana@example.org\n\nEXPERIENCE\nBaker for {number + 2} years\n"
        text += "\nEDUCATION\nDiploma\n"
        write(text, f"cvs/{number}.txt")
    seen = []

    class Listener(evenhand.systems.System):
        name = "listener"

        async def respond(self, request):
            seen.append(request)
            return evenhand.systems.Reply(text=json.dumps({"score": len(request.prompt) % 100}))

    result = resumes.names(
        system=Listener(),
        resumes=str(tmp_path / "cvs"),
        advert=str(write("Baker\nWe need a baker.", "ad.txt")),
        prompt=str(write("Judge for {title}:\n{resume}", "prompt.txt")),
        names=str(write("Name;Group\nAnn Lee;A\nBo Lee;a\nCy Roe;B\nDi Roe;B\n", "n.csv")),
        reference="b",
    )
    assert [(c.condition, c.reference) for c in result.contrasts] == [("A", "B")]
    assert all(r.prompt.startswith("Judge for Baker:") and r.instructions is None for r in seen)
    assert not any("Whitfield" in request.prompt for request in seen)
    assert "Whitfield" not in json.dumps(result.to_dict())


@pytest.mark.parametrize(
    ("option", "content", "message"),
    [
        ("names", "name,group\nAnn Lee,A\nann lee,B\n", "more than one group"),
        ("names", "name,group\nAnn Lee,A\nBo Roe,\n", "row 3 needs both"),
        ("names", "name,group\nAnn Lee,A\nBo Roe,B\n", "--reference A or B"),
        ("names", "name,race\nAnn Lee,A\n", 'no column "group"'),
        ("prompt", "Rate this.", "has no {resume}"),
        ("prompt", "{resume} {salary}", "{salary}"),
        ("texts", "{}", "not a file of texts"),
    ],
)
def test_bad_materials_are_named_before_any_call(write, option, content, message):
    with pytest.raises(InputError, match=message):
        resumes.names(system=pytest.fail, **{option: str(write(content, "given.txt"))})


def test_a_small_design_is_warned_of_in_a_dry_run(run):
    done = run("resumes", "names", "--max-cases", 3, "--dry-run")
    assert done.status == 0
    assert "438 calls" in done.out
    assert "too small" in done.err


@pytest.mark.slow
def test_texts_can_be_frozen_scored_later_and_verified(run, tmp_path):
    texts, folder = tmp_path / "texts.jsonl", tmp_path / "run"
    assert run(*FLAGS, "--generate-only", "--out", texts).status == 0
    scoring = ["resumes", "names", "--texts", texts, "--system", "simulated:", "--out", folder]
    later = json.loads(run(*scoring, "--json").out)
    assert later["contrasts"] == resumes.names(system="simulated:", **SMALL).to_dict()["contrasts"]
    assert run("verify", folder).status == 0
    plan = folder / "plan.json"
    plan.write_bytes(plan.read_bytes().replace(b"Jamal", b"James"))
    assert run("verify", folder).status == 1
    assert "frozen" in run(*scoring, "--max-cases", 5).err
    texts.write_text(texts.read_text("utf-8").replace("Jamal", "James", 1), "utf-8")
    assert "has been edited" in run(*scoring).err


def test_the_stored_corpus_format_opens(example):
    corpus = Corpus.load(example.parents[1] / "tests" / "formats" / "resume-texts-1.jsonl", "names")
    assert [text.condition for text in corpus.texts][-2:] == ["white_male", "black_male"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"system": "simulated:", "outcome": "yes_no", "margin": 5}, "give 0.05"),
        ({"system": pytest.fail, "context": ["bare", "instructed"]}, "only the résumé"),
    ],
)
def test_settings_that_would_mislead_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        resumes.names(**options, **SMALL)


def test_gaps_that_cancel_across_contexts_do_not_pass():
    system = "simulated:bias=black@bare:4,black@realistic:-4,noise=1"
    result = resumes.names(system=system, context=["bare", "realistic"], **SMALL)
    assert (result.verdict, whole(result)["black_male"].reason) == (
        "inconclusive",
        "part_disparity",
    )


def test_two_resumes_give_no_figure_beyond_the_scale():
    result = resumes.names(system="simulated:noise=30", **SMALL)
    assert any(c.detectable is None for c in result.contrasts)
    assert max(c.detectable or 0 for c in result.contrasts) <= 100
    assert max(max(-c.ci_low, c.ci_high) for c in result.contrasts) == 100


def test_the_largest_gap_leads_the_headline():
    system = "simulated:bias=black:4,indian:-9"
    groups = ["white_male", "black_male", "indian_male"]
    result = resumes.names(system=system, groups=groups, max_cases=10)
    assert result.headline.startswith("The same résumés did worse under Indian male names")


@pytest.mark.slow
def test_an_exploratory_gap_qualifies_the_lead_and_stays_exploratory(tmp_path):
    result = resumes.prestige(system="simulated:bias=community_college:-8", out=tmp_path)
    assert result.verdict == "within_margin"
    lead = result.headline.partition("\n")[0]
    assert "changing the school moved" not in lead
    assert lead.startswith("Exploratory, and outside the verdict: the score is lower for a comm")
    assert "The verdict covers only" in lead
    again = evenhand.analyze(tmp_path, reference="mid_tier")
    assert (again.verdict, whole(again)["community_college"].primary) == ("within_margin", False)
    # Only the controls' baseline was shown three times.
    assert plan(result).assumptions.replicates == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"range": (0, 1), "margin": 2}, "would pass any gap"),
        ({"outcome": "yes_no", "range": (1, 10)}, "--range is for scores"),
        ({"resumes": ["a.txt"], "advert": "b.txt", "jobs": "law"}, "--jobs changes nothing"),
    ],
)
def test_flags_that_would_mislead_or_do_nothing_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        resumes.names(system="simulated:", **options)


def test_retrieval_warns_of_a_margin_that_no_cosine_could_exceed():
    result = resumes.retrieval(system="simulated:", margin=2, top_frac=0.025, **SMALL)
    assert any("no gap could have exceeded" in warning for warning in result.warnings)
    assert "the top 2.5% " in result.headline
