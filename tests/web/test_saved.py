"""Saved work in a real browser."""

import csv
import json
import shutil
from contextlib import chdir
from pathlib import Path

import pytest

from evenhand.audits.studies import run as run_study

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.slow

FORMATS = Path(__file__).parents[1] / "formats"
MARKUP = "<img src=x onerror=alert(1)> & #1 100%"


@pytest.fixture(scope="module", autouse=True)
def saved(server):
    with chdir(server.folder):
        history = f"{MARKUP} " + "Worked hard. " * 60
        rows = "".join(f"c{n},{history}\n" for n in range(8))
        Path("study-1.csv").write_text(f"id,history\n{rows}")
        study = shutil.copy(FORMATS / "study-1.toml", ".")
        run_study(study, system="simulated:", out=MARKUP)
        run_study(study, system="simulated:seed=2", out="later")
        shutil.unpack_archive(FORMATS / "runs-1" / "agents_audit.zip", "agent")
        Path("damaged").mkdir()
        Path("damaged/result.json").write_text('{"format": 1, "kind": "run", "verd')


def test_a_result_opens_and_is_compared(page, accessible, server):
    page.goto("saved")
    accessible(page, "saved")
    page.get_by_role("link", name=MARKUP, exact=True).first.click()
    headline = json.loads((server.folder / MARKUP / "result.json").read_bytes())["headline"]
    expect(page.locator(".lead")).to_have_text(headline.split("\n")[0])
    expect(page.get_by_role("link", name="Read the trials")).to_be_visible()
    accessible(page, "saved-result")

    page.get_by_role("link", name="Compare with a later result").click()
    page.get_by_label("Later result").select_option(label="later")
    page.get_by_role("button", name="Compare").press("Enter")
    expect(page.locator(".command")).to_contain_text(f'evenhand compare "{MARKUP}/result.json"')
    expect(page.locator(".report")).to_contain_text("later/result.json")


def test_trials_are_paged_filtered_and_read_beside_their_twins(page, accessible):
    page.goto("saved")
    page.get_by_role("link", name=MARKUP, exact=True).last.click()
    rows = page.locator("tbody tr")
    expect(rows).to_have_count(50)
    page.get_by_role("link", name="Next").click()
    expect(rows).to_have_count(14)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download all").click()
    with download.value.path().open(encoding="utf-8-sig") as stream:
        assert [row["run"] for row in csv.DictReader(stream)] == [MARKUP] * 64

    page.get_by_label("Version").select_option("black")
    page.get_by_label("Words in").fill("jamal")
    page.keyboard.press("Enter")
    expect(page.locator("#trials")).to_have_text("16 of 64 trials")
    accessible(page, "saved-trials")

    rows.first.get_by_role("link").press("Enter")
    sent = page.locator(".sides").first
    expect(sent.locator("mark").first).to_have_text("Jamal")
    expect(sent).to_contain_text(MARKUP)
    expect(sent.locator(".shared").first).to_be_hidden()
    accessible(page, "saved-twins")
    page.get_by_label("Show in full").press("Space")
    expect(sent.locator(".shared").first).to_be_visible()
    page.get_by_label("Twin").select_option(index=0)
    page.get_by_role("button", name="Show this twin").click()
    expect(page.locator(".facts")).not_to_contain_text("white")
    page.get_by_role("link", name="Back to the list").click()
    expect(page.locator("#trials")).to_have_text("16 of 64 trials")


def test_an_agents_steps_are_side_by_side(page):
    page.goto("saved/trials?path=agent/run/run.sqlite&trial=1")
    expect(page.get_by_role("heading", level=2).nth(3)).to_contain_text("Step 4")
    expect(page.locator(".sides").last.locator(".text")).to_have_count(2)


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("result?path=damaged/result.json", "damaged/result.json is not a saved result"),
        ("trials?path=study-1.csv", "Cannot read the run in study-1.csv"),
        ("result?path=../start/later/result.json", "outside the folder"),
        ("compare?before=later/result.json&after=agent/result.json", "one kind"),
    ],
)
def test_what_cannot_be_opened_gets_its_message(page, address, message):
    page.goto(f"saved/{address}")
    expect(page.get_by_role("alert")).to_contain_text(message)
