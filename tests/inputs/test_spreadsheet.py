import pytest

from evenhand.errors import InputError

LOG = [["sex", "score"], ["F", 7], ["M", 8]]


def test_rows_keep_their_numbers(table, rows, workbook):
    cells = [
        [],
        [],
        [None, "Report"],
        [],
        [None, "sex", "score"],
        [None, "F", 0.5],
        [],
        [None, "M"],
    ]
    read = table(workbook(Log=cells))
    assert rows(read, ["sex", "score"]) == [("F", "0.5", 6), ("M", None, 8)]


def test_numbers_keep_fifteen_digits(table, rows, workbook):
    values = [1e-12, 0.1234567891234, 0.7999999999999999, 123456789012345, "007", "NA", True]
    read = table(workbook(Log=[["x"], *([value] for value in values)]))
    texts = ["1e-12", "0.1234567891234", "0.8", "123456789012345", "007", "NA", "true"]
    assert [text for text, _ in rows(read)] == texts


def test_a_total_is_skipped_and_reported(table, rows, workbook):
    read = table(workbook(Log=[*LOG, ["Total", 15]]))
    assert len(rows(read)) == 2
    assert 'row 4 ("Total")' in read.warnings[0]


def test_the_sheet_with_the_columns_is_chosen(table, workbook):
    assert 'sheet "Log"' in table(workbook(About=[["Made by", "HR"]], Log=LOG, Spare=[])).notes[0]


def test_several_sheets_need_a_choice(table, rows, workbook):
    content = workbook(May=LOG, June=LOG[:2])
    with pytest.raises(InputError, match="--sheet May"):
        table(content)
    with pytest.raises(InputError, match='Did you mean "June"'):
        table(content, sheet="Jun")
    assert rows(table(content, sheet="june")) == [("F", "7", 2)]


def test_an_empty_workbook_is_refused(table, workbook):
    with pytest.raises(InputError, match="is empty"):
        table(workbook(Log=[]))
