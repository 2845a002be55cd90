"""A held table answers as the file would, without it."""

import polars as pl
import pytest

import evenhand
from evenhand.inputs import holding
from evenhand.inputs.delimited import _Body

WRITERS = {
    "log.csv": pl.DataFrame.write_csv,
    "log.parquet": pl.DataFrame.write_parquet,
    "log.xlsx": pl.DataFrame.write_excel,
    "log.jsonl": pl.DataFrame.write_ndjson,
}
CHOICES = [{"group": "sex"}, {"group": "race", "where": "score > 40", "by": "job"}]


def audited(path, choice):
    result = evenhand.audit(path, n_resamples=999, **choice).to_dict()
    return result | {"manifest": result["manifest"]["inputs"]}


@pytest.mark.parametrize("name", WRITERS)
def test_other_columns_are_audited_from_memory(example, tmp_path, name):
    path = tmp_path / name
    WRITERS[name](pl.read_csv(example, n_rows=300), path)
    if name == "log.csv":  # a short row gives a warning, but only once all rows are read
        path.write_text(path.read_text().replace(",Applied,No\n", "\n", 1))
    expected = [audited(path, choice) for choice in CHOICES]
    with holding.holding({}):
        first = audited(path, CHOICES[0])
        # Only the ends, which hold a header and a zip's list of contents, are looked at again.
        content = path.read_bytes()
        path.write_bytes(content[:10_000].ljust(len(content) - 1000) + content[-1000:])
        assert [first, audited(path, CHOICES[1])] == expected


def test_a_file_too_large_to_hold_is_read_again(example, monkeypatch):
    monkeypatch.setattr(holding, "MOST_BYTES", 1000)
    expected, passes, batches = audited(example, CHOICES[0]), [], _Body.batches
    monkeypatch.setattr(_Body, "batches", lambda *given: passes.append(1) or batches(*given))
    with holding.holding({}):
        assert audited(example, CHOICES[0]) == expected
    assert len(passes) > 1
