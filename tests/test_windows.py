"""What differs on Windows. These run on every system, some of them as if it were Windows."""

import os
import sqlite3
import subprocess
import sys
from pathlib import PureWindowsPath
from urllib.parse import unquote, urlsplit

import pytest

import evenhand
from evenhand.errors import reason
from evenhand.shell import command_line, shell_word
from evenhand.systems import command
from evenhand.trials.store import sqlite_uri

WORDS = [
    *("Job Title", "Salary ($)", "% hired", "O'Brien", "a&b|c>d", "", "Zoë", "~", "*", "#1", "@a"),
    *('say "hi" & go', "$(echo no)", "`echo no`", "%PATH%", "$HOME", "C:\\My files\\", "no!", "^"),
]


def test_a_suggested_command_reaches_the_program_as_it_was_meant():
    program = [sys.executable, "-Sc", "import sys; print(ascii(sys.argv[1:]))"]
    done = subprocess.run(command_line([*program, *WORDS]), shell=True, capture_output=True)
    assert done.stdout.decode().strip() == ascii(WORDS)


@pytest.mark.parametrize("platform", ["linux", "win32"])
def test_usual_words_are_quoted_alike_on_every_system(monkeypatch, platform):
    monkeypatch.setattr(sys, "platform", platform)
    assert command_line(WORDS[:4]) == '"Job Title" "Salary ($)" "% hired" "O\'Brien"'


def test_cmd_expands_no_variable_in_a_word(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    assert shell_word("%PATH% x\\") == '^%"PATH"^%" x\\\\"'


def test_a_store_on_a_network_drive_names_no_host(tmp_path):
    path = PureWindowsPath(r"\\server\share\50% #1?\run.sqlite")
    address = urlsplit(sqlite_uri(path))
    assert (address.netloc, unquote(address.path)) == ("", str(path))
    sqlite3.connect(sqlite_uri(tmp_path / "Zoë 50% #1"), uri=True).close()
    assert [file.name for file in tmp_path.iterdir()] == ["Zoë 50% #1"]


def test_redirected_output_is_utf_8_whatever_the_code_page():
    line = [sys.executable, "-m", "evenhand", "Łódź\N{MINUS SIGN}1"]
    done = subprocess.run(
        line, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"}
    )
    assert "Łódź\N{MINUS SIGN}1" in done.stderr.decode()


def test_a_command_is_split_as_windows_users_write_it(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    line = r"""C:\O'Brien\python.exe "\\server\My files\a.py" --to="a b" #"""
    assert command._words(line) == [
        *(r"C:\O'Brien\python.exe", r"\\server\My files\a.py", "--to=a b", "#")
    ]


def test_a_file_that_is_open_elsewhere_is_said_to_be(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    assert reason(PermissionError(13, "Permission denied")).endswith("close it")


def test_a_label_that_no_font_can_draw_is_warned_of(write, tmp_path):
    label = "\N{CUNEIFORM SIGN A}"
    log = write("team,hired\n" + f"{label},yes\n{label},no\nZoë,yes\nZoë,no\n" * 9)
    with pytest.warns(UserWarning, match=f'No font for figures has "{label}",'):
        evenhand.audit(log, group=["team"], selected="hired").save(tmp_path / "report.html")
