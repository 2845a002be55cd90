"""What a user does on the pages of an audit."""

import shlex
import zipfile
from contextlib import chdir

import evenhand


def settled(page):
    """Wait for any work to end, and for the step to show every answer."""
    page.locator("#answers, .report").wait_for()
    page.locator("[aria-busy]").wait_for(state="detached")


def start(page, *files):
    page.goto("")
    page.get_by_label("Drop your export here").set_input_files(files)
    settled(page)


def go(page, step):
    with page.expect_navigation():
        page.get_by_role("navigation", name="Steps").get_by_role("link", name=step).click()
    settled(page)


def choose(page, label, words):
    page.get_by_label(label, exact=True).select_option(label=words)
    settled(page)


def chosen(page, label):
    return page.get_by_label(label, exact=True).locator("option:checked").inner_text().strip()


def fill(page, label, text):
    page.get_by_label(label).fill(text)
    settled(page)


def download(page, link, folder):
    with page.expect_download() as coming:
        page.get_by_role("link", name=link).click()
    coming.value.save_as(file := folder / coming.value.suggested_filename)
    return file


def repeated(page, run, folder):
    """The page's result, once its command, its settings file and `verify` all agree with it."""
    go(page, "Result")
    zipfile.ZipFile(download(page, "Evidence folder", folder)).extractall(
        unzipped := folder / "zip"
    )
    words = shlex.split(page.locator("#command").text_content())[1:]
    files = words[1 : next(at for at, word in enumerate(words) if word.startswith("--"))]
    with chdir(unzipped):
        for command in (
            words,
            ["audit", *files, "--settings", "settings.toml", "--out", "again.json"],
            ["verify", "evidence"],
        ):
            done = run(*command)
            assert done.status == 0, done.err
        results = [evenhand.load_result(name) for name in ("evidence", "report", "again.json")]
    apart = {"manifest": {"started", "finished", "outputs", "renderers", "versions"}}
    ours, *theirs = (result.model_dump(exclude=apart) for result in results)
    assert [[key for key in ours if one[key] != ours[key]] for one in theirs] == [[], []]
    return results[0]
