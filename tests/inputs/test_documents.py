import gzip
import io
import zipfile

import docx
import pypdf
import pytest
import typst
from docx.oxml import parse_xml
from PIL import Image

from evenhand.errors import InputError
from evenhand.inputs.documents import read_document

TEXT = "Renée Müller\n\nRan the café – and its books.\nSecond line."
PARAGRAPHS = [
    f"{opening} " + "The office filed every difficult report on time and without fuss. " * 5
    for opening in ("First.", "Second.", "Third.")
]


@pytest.fixture
def read(tmp_path):
    def read(data, **options):
        (tmp_path / "document").write_bytes(data)
        return read_document(tmp_path / "document", **options)

    return read


def pdf(markup):
    return typst.compile(markup.encode(), ignore_system_fonts=True)


def saved(save, **options):
    stream = io.BytesIO()
    save(stream, **options)
    return stream.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_text_in_any_encoding(read, encoding, line_end):
    warnings = []
    assert read(TEXT.replace("\n", line_end).encode(encoding), warnings=warnings) == TEXT
    assert len(warnings) == (encoding == "cp1252")


def test_spacing_and_invisible_characters_are_cleaned(read):
    messy = "\n Rene\u0301e\u00a0M  \n \n\n\no\ufb03ce\u200b\n"
    assert read(gzip.compress(messy.encode())) == "Renée M\n\noffice"


def test_docx_in_reading_order(read):
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Header"
    document.sections[0].footer.paragraphs[0].text = "Footer"
    document.sections[0].footer.add_paragraph("Page 1 of 2")
    anchor = document.add_paragraph("Before")
    box = "<w:txbxContent><w:p><w:r><w:t>Box</w:t></w:r></w:p></w:txbxContent>"
    spaces = (
        'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" '
        'xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006"'
    )
    for xml in (
        f"<w:r {spaces}><mc:AlternateContent><mc:Choice>{box}</mc:Choice>"
        f"<mc:Fallback>{box}</mc:Fallback></mc:AlternateContent></w:r>",
        f"<w:del {spaces}><w:r><w:delText>gone</w:delText></w:r></w:del>",
        f"<w:ins {spaces}><w:r><w:t>hand</w:t></w:r></w:ins>",
    ):
        anchor._p.append(parse_xml(xml))
    table = document.add_table(2, 2)
    table.cell(0, 0).text, table.cell(0, 1).text = "Clerk", "2020"
    table.cell(1, 0).merge(table.cell(1, 1)).text = "Merged"
    document.add_paragraph("Point", style="List Bullet")
    expected = ["Header", "Beforehand", "Box", "Clerk | 2020", "Merged", "- Point", "Footer"]
    assert read(saved(document.save)).split("\n\n") == expected


@pytest.mark.parametrize(
    "setup",
    [
        "",
        "#set par(leading: 1.4em, spacing: 2.6em)",
        "#set par(first-line-indent: 2em, spacing: 0.65em)",
        '#set page(height: 5cm, width: 10cm, margin: 1cm, numbering: "1")',
    ],
    ids=["spaced", "double-spaced", "indented", "across-pages"],
)
def test_pdf_paragraphs(read, setup):
    text = read(pdf("\n\n".join([setup, *PARAGRAPHS])))
    assert [part.split() for part in text.split("\n\n")] == [part.split() for part in PARAGRAPHS]


def locked_pdf():
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(pdf("Hello")))
    writer.encrypt("secret", algorithm="RC4-128")
    return saved(writer.write)


def archive(stream):
    with zipfile.ZipFile(stream, "w") as files:
        files.writestr("content.xml", "<a/>")


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: b"", "no text"),
        (lambda: b" \n\n", "no text"),
        (lambda: bytes(range(256)) * 9, "binary"),
        (lambda: b"{\\rtf1 Hello}", "RTF"),
        (lambda: b"<!DOCTYPE html><p>Hello", "HTML"),
        (lambda: b"\xd0\xcf\x11\xe0" + bytes(99), "old or password-protected"),
        (lambda: saved(archive), "not a Word document"),
        (lambda: saved(docx.Document().save), "no text"),
        (lambda: saved(docx.Document().save)[:900], "damaged or truncated DOCX"),
        (lambda: pdf("Hello")[:900], "damaged or truncated PDF"),
        (lambda: saved(Image.new("1", (9, 9)).save, format="PDF"), "page 1 is a scan"),
        (locked_pdf, "encrypted"),
    ],
)
def test_unreadable_files_name_the_cause(read, make, cause):
    with pytest.raises(InputError, match=f"^document.*{cause}"):
        read(make())


def test_an_encoding_is_not_guessed_where_nobody_would_be_told(read):
    with pytest.raises(InputError, match="is not UTF-8 text"):
        read(TEXT.encode("cp1252"))
