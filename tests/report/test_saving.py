import csv
import hashlib
import json
import re
from pathlib import Path

import polars as pl
import pytest
from markdown_it import MarkdownIt
from pydantic import ValidationError

import evenhand
from evenhand import InputError
from tests.logs import audit_counts

LABELS = ["=1+1", "<script>alert(1)</script>", "[bold]a|b*[/]", "$\\frac$ _x_", "![i](http://x/y)"]


@pytest.fixture(scope="module")
def odd_labels():
    return evenhand.audit(pl.DataFrame({"group": LABELS * 4, "hired": [1, 0] * 10}))


def test_a_folder_holds_everything_and_its_manifest_lists_it(example, tmp_path):
    result = evenhand.audit(example)
    assert result.save(tmp_path / "out") == tmp_path / "out" / "report.html"
    manifest = json.loads((tmp_path / "out" / "result.json").read_text())["manifest"]
    files = {p.relative_to(tmp_path / "out").as_posix(): p for p in tmp_path.rglob("*.*")}
    del files["result.json"]
    assert {"tables/impact.csv", "figures/impact-ratios.png", "figures/impact-ratios.pdf"} <= set(
        files
    )
    digests = {name: hashlib.sha256(path.read_bytes()).hexdigest() for name, path in files.items()}
    assert manifest["outputs"] == digests
    assert manifest["inputs"][0]["sha256"] == hashlib.sha256(example.read_bytes()).hexdigest()

    (tmp_path / "out" / "mine.txt").write_text("kept")
    audit_counts(a=(0, 5), b=(0, 5)).save(tmp_path / "out")
    assert not list(tmp_path.rglob("*.png"))
    assert (tmp_path / "out" / "mine.txt").exists()


def test_a_saved_result_opens_whole(odd_labels, tmp_path):
    loaded = evenhand.load_result(odd_labels.save(tmp_path / "r.json"))
    assert loaded.to_dict() == odd_labels.to_dict()
    assert loaded.document() == odd_labels.document()


@pytest.mark.parametrize("path", sorted(Path(__file__).parents[1].glob("formats/result-*.json")))
def test_every_stored_format_opens_whole(path):
    def assert_kept(stored, loaded):
        if isinstance(stored, dict):
            for key, value in stored.items():
                assert_kept(value, loaded[key])
        elif isinstance(stored, list):
            for pair in zip(stored, loaded, strict=True):
                assert_kept(*pair)
        else:
            assert stored == loaded

    result = evenhand.load_result(path)
    assert_kept(json.loads(path.read_bytes()), result.to_dict())
    # A Local Law 144 summary has a lead of its own, and gives the audit's further down.
    text = " ".join(repr(result.document()).replace("\\'", "'").split())
    assert result.headline.splitlines()[0] in text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "not valid JSON"),
        ("[]", "not a saved result"),
        ('{"format": 2, "kind": "audit"}', "Upgrade"),
        ('{"format": 1, "kind": "audit"}', "damaged at verdict"),
    ],
)
def test_what_is_not_a_result_is_refused(write, text, message):
    with pytest.raises(InputError, match=message):
        evenhand.load_result(write(text, "r.json"))


def test_labels_stay_text_in_every_format(odd_labels, tmp_path):
    odd_labels.save(tmp_path)
    assert "<script" not in (tmp_path / "report.html").read_text()
    assert all(label in str(odd_labels) for label in LABELS)
    with (tmp_path / "tables" / "impact.csv").open(encoding="utf-8-sig") as file:
        assert {row["group"] for row in csv.DictReader(file)} == {"'=1+1", *LABELS[1:]}
    parser = MarkdownIt("commonmark").enable("table")
    tokens = parser.parse(odd_labels.save(tmp_path / "r.md").read_text())
    inline = [child for token in tokens for child in token.children or []]
    assert {child.type for child in inline} <= {"text", "strong_open", "strong_close"}
    assert set(LABELS) <= {child.content.removesuffix(" †") for child in inline}


def test_a_failed_write_keeps_the_old_file(odd_labels, tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    target = tmp_path / "r.json"
    target.write_text("old")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(InputError, match="No space left"):
        odd_labels.save(target)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_result_is_frozen_and_has_a_frame_and_a_notebook_view():
    result = audit_counts(a=(5, 10), b=(2, 10))
    assert result.to_frame().select("group", "impact_ratio").rows() == [("a", 1.0), ("b", 0.4)]
    assert "Adverse impact audit" in result._repr_html_()
    with pytest.raises(ValidationError):
        result.verdict = "within_margin"


@pytest.mark.slow
def test_a_long_report_links_to_each_of_its_sections(example, tmp_path):
    result = evenhand.audit(example)
    page = result.save(tmp_path / "r.html").read_text(encoding="utf-8")
    targets = re.findall(r'<section id="([\w-]+)"', page)
    assert len(targets) > 8
    assert re.findall(r'href="#([\w-]+)"', page) == targets
    assert "#section-" not in result._repr_html_()
