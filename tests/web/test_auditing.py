"""Auditing a log in Chromium, as a user would."""

import re
import signal
from pathlib import Path

import httpx2
import openpyxl
import psutil
import pypdf
import pytest
import xlsxwriter
from PIL import Image
from playwright.sync_api import expect

from tests.web.using import choose, chosen, download, fill, go, repeated, settled, start

pytestmark = pytest.mark.slow

EXPORT = Path(__file__).parents[2] / "examples" / "export"
MARKUP = "<img src=x onerror=alert(1)>"


def asked(page):
    return " ".join(page.locator(".problem").all_inner_texts())


def kept(server):
    return [file.name for file in server.temporary.rglob("*") if file.is_file()]


def test_the_example_by_keyboard_with_reload_back_and_a_second_tab(page, accessible, tmp_path):
    page.goto("")
    accessible(page, "start")
    page.get_by_role("button", name="Try the example").press("Enter")
    settled(page)
    roles = [chosen(page, name) for name in ("sex", "race", "decision", "job")]
    assert roles == ["Group", "Group", "Decision", "Not used"]
    expect(page.get_by_label("job", exact=True)).to_have_accessible_description(
        "Support · Analyst · Engineer"
    )
    accessible(page, "columns")
    # On the way to its role, the column is for a moment the decision too, and then a group.
    page.get_by_label("job", exact=True).focus()
    for _ in range(3):
        page.keyboard.press("ArrowDown")
    settled(page)
    expect(page.get_by_label("job", exact=True)).to_be_focused()
    assert [chosen(page, "job"), chosen(page, "decision")] == ["Job or site", "Decision"]

    go(page, "Labels")
    expect(page.locator("#total")).to_contain_text("3,933")  # of 4,000 rows, 67 are pending
    choose(page, "Pending", "Not selected")
    expect(page.locator("#total")).to_contain_text("4,000")
    accessible(page, "labels")
    page.reload()
    assert chosen(page, "Pending") == "Not selected"
    second = page.context.new_page()
    second.goto(page.url)
    choose(second, "Two or More Races", "Unknown")
    second.close()
    page.go_back()
    settled(page)
    assert chosen(page, "job") == "Job or site"
    go(page, "Labels")
    assert chosen(page, "Two or More Races") == "Unknown"

    go(page, "Details")
    page.get_by_text("Letterhead and signature").click()
    page.get_by_label("Name at the head").press_sequentially("Ames & Bell")
    settled(page)
    expect(page.get_by_label("Name at the head")).to_be_focused()
    page.reload()
    expect(page.get_by_label("Name at the head")).to_have_value("Ames & Bell")
    go(page, "Result")
    expect(page.locator(".answer")).to_contain_text("Black or African American")
    page.get_by_text("Repeat this audit").click()
    accessible(page, "result")
    memo, report = (pypdf.PdfReader(download(page, one, tmp_path)) for one in ("Memo", "Full"))
    assert len(memo.pages) <= 4 < len(report.pages)
    assert "AMES" in memo.pages[0].extract_text().upper().replace(" ", "")
    assert len(openpyxl.load_workbook(download(page, "Workbook", tmp_path)).sheetnames) > 1


def test_the_screen_shows_what_the_audit_will_use(page, example, write, tmp_path):
    header, *rows = example.read_text().splitlines()[:301]
    lines = [f"{header},applied", *(f"{row},2026-06-01" for row in rows)]
    start(page, write("\n".join(lines).replace("Asian", "Martian"), "dated.csv"))
    go(page, "Labels")
    choose(page, "Pending", "Selected")
    go(page, "Comparison")
    go(page, "Labels")
    choose(page, "Pending", "Not selected")
    page.go_back()
    page.go_back()  # to where it was "Selected"
    settled(page)
    assert chosen(page, "Pending") == "Not selected"

    go(page, "Comparison")
    expect(page.get_by_text("Everyone is pooled, whatever their job")).to_be_visible()
    page.get_by_text("Only some dates").click()
    choose(page, "Column of dates", "applied")
    page.get_by_label("Last day").press_sequentially("06312026")
    page.get_by_role("link", name="Next").click()
    expect(page.get_by_label("Last day")).to_be_focused()
    fill(page, "Last day", "2026-06-30")
    second = page.context.new_page()
    second.goto(page.url)
    fill(second, "Last day", "2026-07-31")
    page.evaluate("dispatchEvent(new Event('focus'))")  # headless tabs never lose it
    expect(page.get_by_label("Last day")).to_have_value("2026-07-31")

    go(page, "Result")
    fill(second, "Last day", "2026-08-31")
    page.get_by_text("Repeat this audit").click()
    assert "--end-date 2026-07-31" in page.inner_text("#command")
    assert '"2026-07-31"' in download(page, "Download the settings file", tmp_path).read_text()
    page.get_by_text("Where the report names a flag").click()
    expect(page.locator("#flags")).to_contain_text("--map: “Groups”, in Labels")


def test_a_local_law_144_audit_of_two_files_and_then_of_next_years(page, accessible, run, tmp_path):
    start(page, EXPORT / "self-id.csv", EXPORT / "applications.csv")
    assert chosen(page, "self-id.csv") == "More about the people"
    assert "identify the same person" in asked(page)
    page.get_by_label("Column in applications.csv", exact=True).select_option("Candidate ID")
    page.get_by_label("Column in self-id.csv", exact=True).select_option("Person")
    expect(page.get_by_text("matched:")).to_be_visible()
    accessible(page, "files")

    go(page, "Columns")
    assert "More than one column" in asked(page)
    accessible(page, "columns-asked")
    choose(page, "Status", "Decision")
    choose(page, "Candidate ID", "Person’s ID")
    go(page, "Comparison")
    for fold in ("Only some dates", "Leave out some rows"):
        page.get_by_text(fold).click()
    fill(page, "First day", "2025-01-01")
    assert asked(page) == "Which column holds the dates?"
    choose(page, "Column of dates", "Applied")
    choose(page, "Leave out rows by what they hold in", "Disposition")
    choose(page, "WD", "Leave out")
    choose(page, "RC", "Leave out")
    steps = page.locator("#account tbody td:last-child").all_inner_texts()
    accessible(page, "scope")

    go(page, "Details")
    choose(page, "Kind of report", "A bias audit under New York City’s Local Law 144")
    expect(page.get_by_text("Still needed")).to_have_count(4)
    fill(page, "Date of this audit", "2026-01-15")
    fill(page, "Date the employer began", "2024-06-01")
    fill(page, "Where the data came from", 'The "ATS"\nexport')
    expect(page.locator("#missing")).to_contain_text("until you fill in: what the data cover.")
    accessible(page, "details")
    fill(page, "What the data cover", "2025")
    expect(page.locator("#missing")).to_contain_text("Every detail")
    Image.new("RGB", (90, 30), "navy").save(tmp_path / "logo.png")
    page.get_by_text("Letterhead and signature").click()
    page.get_by_label("Logo").set_input_files(tmp_path / "logo.png")
    page.get_by_text("Logo: logo.png").wait_for()

    result = repeated(page, run, tmp_path)
    assert [f"{step.rows:,}" for step in result.flow] == steps
    assert result.ll144.missing == []
    assert result.manifest.presentation.logo
    assert [file.path for file in result.manifest.inputs] == ["applications.csv", "self-id.csv"]
    assert pypdf.PdfReader(download(page, "Public summary", tmp_path)).pages
    page.get_by_text("Repeat this audit").click()
    settings = download(page, "Download the settings file", tmp_path)

    later, people = tmp_path / "later.csv", tmp_path / "people.csv"
    later.write_text(
        (EXPORT / "applications.csv").read_text().replace("Advanced,", "Hired,W2", 300)
    )
    people.write_text((EXPORT / "self-id.csv").read_text().replace(",Female,", ",Woman,", 300))
    start(page, later, people, settings)
    expect(page.get_by_text("matched:")).to_be_visible()
    go(page, "Result")  # which leads to the first question
    assert re.findall('"(.*?)"', asked(page)) == ["Hired", "Woman"]
    accessible(page, "labels-new")
    choose(page, "Hired", "Selected")
    choose(page, "Woman", "Female")
    go(page, "Result")
    assert '"W2"' in asked(page)
    assert "2025-01-01" in asked(page)
    assert chosen(page, "WD") == "Leave out"
    choose(page, "W2", "Keep")
    page.get_by_label("Yes, keep it").check()
    settled(page)
    assert page.locator("#account tbody td:last-child").all_inner_texts() == steps
    go(page, "Result")
    assert "2026-01-15" in asked(page)


def test_a_workbook_of_codes_and_markup(page, accessible, run, tmp_path):
    file = tmp_path / "-Q1 [é] & 'co'.xlsx"
    with xlsxwriter.Workbook(file) as book:
        for name in ("Old", MARKUP):
            sheet = book.add_worksheet(name)
            sheet.write_row(0, 0, [MARKUP, "age", "outcome"])
            for row in range(1, 121):
                group, outcome = (
                    ["1", "2", "</select>"][row % 3],
                    ["-1", "--json", "", "7"][row % 4],
                )
                sheet.write_row(row, 0, [group, 999 if row == 5 else 20 + row % 45, outcome])
    start(page, file)
    assert "Which sheet" in asked(page)
    accessible(page, "sheet")
    choose(page, "Sheet", MARKUP)
    go(page, "Columns")
    choose(page, MARKUP, "Group")
    go(page, "Labels")
    assert '"999"' in asked(page)
    accessible(page, "labels-asked")
    fill(page, "Values of age that mean unknown", "999")
    fill(page, "Split age at", "30, 50")
    sorting = {"-1": "Selected", "(blank)": "Not selected", "--json": "Not selected"}
    for label, words in (sorting | {"7": "Left out", "1": "Male", "2": "Female"}).items():
        choose(page, label, words)
    choose(page, "</select>", "Unknown")
    accessible(page, "labels-bands")

    result = repeated(page, run, tmp_path)
    assert (result.totals.n, result.totals.selected) == (90, 30)
    groups = {
        table.attributes[0]: table.rows for table in result.tables if len(table.attributes) < 2
    }
    assert {row.group[0]: row.n for row in groups[MARKUP]} == {"Male": 30, "Female": 30}
    assert [row.group[0] for row in groups["age"]] == ["Under 30", "30 to under 50", "50 and over"]
    assert page.locator("img[src=x]").count() == 0


def test_bad_files_get_the_readers_message_and_are_deleted_on_request(page, server, write):
    page.goto("")
    page.get_by_label("Drop your export here").set_input_files(write("colour = 1", "odd.toml"))
    expect(page.locator(".problem")).to_contain_text('odd.toml: "colour" is not an option')
    start(page, write(b"%PDF-1.7", "scan.csv"))
    assert "scan.csv is a PDF, not a table" in asked(page)
    page.get_by_role("button", name="Remove scan.csv").click()
    settled(page)
    assert "scan.csv" not in kept(server)

    rows = "Male,yes\nFemale,no\nMale,no\nFemale,yes\n" * 10
    dropped = page.evaluate_handle(
        "rows => { const held = new DataTransfer();"
        "held.items.add(new File([rows], 'bare.csv')); return held }",
        rows,
    )
    page.dispatch_event("#drop", "drop", {"dataTransfer": dropped})
    expect(page.locator("#asked-columns")).to_contain_text("seems to have no header")
    fill(page, "Names for the columns", "sex\nfraud flag")
    go(page, "Columns")
    choose(page, "fraud flag", "Decision")
    go(page, "Result")
    assert "sounds like a bad outcome" in asked(page)
    page.get_by_label("Bad, as with").check()
    go(page, "Result")
    expect(page.locator(".report")).to_contain_text("bare.csv: 40 people")
    go(page, "Labels")
    page.get_by_label("Good, as with").check()
    go(page, "Details")
    page.get_by_label("Kind of report").select_option("ll144")
    go(page, "Result")  # only the whole audit finds this
    assert "Local Law 144 needs one column of race" in page.inner_text("#asked-roles")
    go(page, "Details")
    page.get_by_label("Kind of report").select_option("")
    go(page, "Result")
    address = page.url
    page.get_by_text("Delete my files").click()
    assert "bare.csv" in kept(server)
    page.get_by_role("button", name="Delete the files").click()
    expect(page.get_by_text("have been deleted")).to_be_visible()
    assert "bare.csv" not in kept(server)
    assert page.goto(address).status == 404


def test_cancelling_ends_the_work_and_keeps_the_choices(page, server, accessible, example, write):
    start(page, example, write('n_resamples = 10000000\nby = "job"', "long.toml"))
    page.get_by_role("link", name="Result").click()
    expect(page.locator("#stage")).to_have_text("Comparing the groups")
    page.reload()
    accessible(page, "working")
    children = psutil.Process(server.process.pid).children()
    (worker,) = (child for child in children if "--multiprocessing-fork" in child.cmdline())
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("heading")).to_have_text("Cancelled")
    assert not worker.is_running()
    page.get_by_role("link", name="Go back").click()
    settled(page)
    assert chosen(page, "job") == "Job or site"


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_uploads_are_private_and_go_at_exit(own_server, stop):
    with httpx2.Client(base_url=own_server.address, trust_env=False) as client:
        upload = f"audits/{client.post('audits').text.rpartition('/')[2]}/upload"
        for name, content, status in [
            ("log.csv", b"sex,hired", 204),
            ("log.csv", b"again", 400),
            ("../up.csv", b"", 400),
            ("..", b"", 400),
            ("x" * 300, b"", 400),
            ("large.toml", b"#" * ((1 << 20) + 1), 400),
        ]:
            assert client.post(upload, params={"name": name}, content=content).status_code == status
    (private,) = own_server.temporary.iterdir()
    assert private.stat().st_mode & 0o077 == 0
    assert kept(own_server) == ["log.csv"]
    own_server.process.send_signal(stop)
    assert own_server.process.wait(60) == 0
    assert not private.exists()
    assert not any(own_server.folder.iterdir())
