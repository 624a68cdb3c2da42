import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import docx
import openpyxl
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from PIL import Image
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

from uzda.knowledge.formats import SUFFIXES, Chunk, Unreadable, read, tokens

ENGLISH = "A parcel that comes back to us within thirty days is refunded in full. "
RUSSIAN = "Если посылка вернулась к нам в течение месяца, мы возвращаем деньги. "
SCAN = object()


def prose(size, sentence=ENGLISH):
    return (sentence * round(size * 100 / tokens(sentence * 100))).strip()


def chunks(text, suffix=".md"):
    return read(suffix, text.encode()).chunks


def saved(document):
    document.save(file := BytesIO())
    return file.getvalue()


def picture():
    Image.new("L", (8, 8)).save(file := BytesIO(), "PNG")
    return BytesIO(file.getvalue())


def pdf(*pages, password=None):
    """A page is a list of lines. One that starts with `#` gets a bookmark."""
    canvas = Canvas(file := BytesIO(), encrypt=password)
    canvas.setTitle("Policy")
    for page in pages:
        for row, line in enumerate(page):
            if line is SCAN:
                canvas.drawImage(ImageReader(picture()), 0, 0, 595, 842)
                continue
            canvas.drawString(40, 800 - 14 * row, line.lstrip("#"))
            if line.startswith("#"):
                canvas.bookmarkPage(line)
                canvas.addOutlineEntry(line.lstrip("#"), line, line.count("#") - 1)
        canvas.showPage()
    canvas.save()
    return file.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def test_a_short_document_is_one_chunk_with_its_heading_and_lines():
    document = read(".md", b"\n# The **Returns** desk #\n\nBe kind.\n")
    assert document.chunks == [Chunk("# The **Returns** desk #\n\nBe kind.", "The Returns desk", "lines 2-4")]
    assert document.meta == {"title": "The Returns desk"}


def test_chunks_start_at_headings_and_carry_the_trail():
    text = f"Returns\n=======\n{prose(300)}\n## Timing\n{prose(300)}\n\nFees\n----\n{prose(300)}\n# Help\n{prose(300)}"
    assert [it[1:] for it in chunks(text)] == [
        ("Returns", "lines 1-3"),
        ("Returns > Timing", "lines 4-5"),
        ("Returns > Fees", "lines 7-9"),
        ("Help", "lines 10-11"),
    ]


def test_small_sections_are_joined_and_no_chunk_ends_on_a_heading():
    found = chunks("".join(f"# Part {it}\n## Detail\n{prose(40)}\n" for it in range(50)))
    assert all(it.text.startswith("# Part") and it.text.endswith(".") and tokens(it.text) >= 200 for it in found)


@pytest.mark.parametrize("sentence", [ENGLISH, RUSSIAN])
def test_a_long_paragraph_is_cut_between_sentences_and_leaves_no_tiny_tail(sentence):
    found = chunks(prose(530, sentence), ".txt")
    assert [(it.text[-1], tokens(it.text) >= 200, it.place) for it in found] == [(".", True, "line 1")] * 2


def test_a_code_fence_that_fits_stays_whole_and_its_comments_are_no_headings():
    fence = "```sh\n" + "# install it\nmake all\n\n" * 42 + "```"
    found = chunks(f"# Setup\n{prose(150)}\n{fence}\n{prose(600)}")
    assert any(fence in it.text for it in found)
    assert {it.heading for it in found} == {"Setup"}


def test_a_table_repeats_its_header_in_each_chunk():
    header = "| Item | Price |\n|---|--:|\n"
    found = chunks(header + "".join(f"| bolt {it} | {it} |\n" for it in range(300)))
    assert len(found) > 3
    assert all(it.text.startswith(f"{header}| bolt") and it.text.endswith("|") for it in found)
    assert sum(it.text.count("bolt") for it in found) == 300


PIECES = st.sampled_from(
    [ENGLISH, RUSSIAN, "word ", "12.5", "語", "я", "\n", "\n\n", "\n- item ", f"\n## A\n{ENGLISH}\n"]
)
MARKS = st.sampled_from(["\n```\n", "\n# ", "\n===\n", " ", "|", "\t", "😀"])


@seed(1)
@settings(deadline=None, database=None, max_examples=200)
@given(st.lists(st.tuples(PIECES | MARKS, st.integers(1, 300)), max_size=12), st.sampled_from([".md", ".txt"]))
def test_no_text_is_lost_and_sizes_and_lines_hold(parts, suffix):
    text = "Start " + "".join(piece * times for piece, times in parts)
    found, lines = chunks(text, suffix), text.split("\n")
    assert "".join("".join(it.text for it in found).split()) == "".join(text.split())
    for it in found:
        assert tokens(it.text) + tokens(it.heading) <= 500
        first, last = re.fullmatch(r"lines? (\d+)(?:-(\d+))?", it.place).groups()
        assert it.text in "\n".join(lines[int(first) - 1 : int(last or first)])
        if len(found) > 1 and not re.search(r"```|\s{5}|\n# |===", text):  # code, blanks and runs of headings
            assert tokens(it.text) >= 200


@pytest.mark.parametrize("piece", ["a", "word ", "|", " ", "`", "[", "-"])
def test_megabytes_without_a_line_break_are_read(piece):
    assert chunks("# Start " + piece * (2_000_000 // len(piece)) + "end")[-1].text.endswith("end")


@pytest.mark.parametrize("before", ["", "\ufeff", "\n \n", "\ufeff\r\n"])
def test_front_matter_becomes_meta_and_leaves_the_text(before):
    document = read(".md", f"{before}---\r\nAccess: [hr, no, 007]\r\ndate: 2025-01-02\r\n---\r\nSecret.".encode())
    assert document.meta == {"access": ["hr", "no", "007"], "date": "2025-01-02"}
    assert document.chunks == [Chunk("Secret.", "", f"line {5 + before.count(chr(10))}")]


@pytest.mark.parametrize(
    ("head", "cause"),
    [
        ("---\naccess: [hr\n---", "not valid YAML near line 3"),
        ("---\naccess: [hr]\nACCESS: []\n---", "'access' is repeated on line 3"),
        ("---\naccess: [hr]\n", "not closed"),
        ("---\naccess:[hr]\n---", "key: value"),
        ("---\n<<: {access: [hr]}\n---", "plain name"),
        ("---\na: &a [*a]\n---", "not valid YAML"),
        ("+++\naccess = ['hr']\n+++", "TOML"),
    ],
)
def test_broken_front_matter_is_never_ignored(head, cause):
    with pytest.raises(Unreadable, match=cause):
        chunks(f"{head}\nSecret.")


def test_html_keeps_its_structure_without_scripts_and_styles():
    page = "<title>Shop</title><style>p{}</style><h1>Fees [EU]</h1><script>run()</script><p>Low &amp; fair.&#0;"
    document = read(".html", page.encode())
    assert document.meta == {"title": "Shop"}
    [chunk] = document.chunks
    assert (chunk.heading, chunk.place) == ("Fees [EU]", "section Fees (EU), paragraphs 1-2")
    assert "Low & fair." in chunk.text
    assert not re.search("run|{|Shop|\0", chunk.text)


def test_a_pdf_is_cited_by_page_and_its_bookmarks_are_headings():
    lines = [ENGLISH] * 15
    document = read(".pdf", pdf(["#Returns", *lines], ["##Timing", *lines[:7]], [], lines[:7]))
    assert [it[1:] for it in document.chunks] == [("Returns", "page 1"), ("Returns > Timing", "pages 2-4")]
    assert document[1:] == ({"title": "Policy"}, [])


def test_scanned_pages_among_others_are_named():
    [warning] = read(".pdf", pdf([ENGLISH], [SCAN], [SCAN, "3"], [SCAN, ENGLISH], [SCAN])).warnings
    assert "pages 2-3, 5." in warning


def test_pdfs_may_be_read_from_several_threads():
    data = pdf(*[[ENGLISH] * 30] * 5)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(read, [".pdf"] * 40, [data] * 40)) == [read(".pdf", data)] * 40


def test_docx_keeps_headings_lists_tables_and_insertions_in_order():
    document = docx.Document()
    document.add_heading("Возврат", 1)
    document.add_paragraph(prose(400, RUSSIAN))
    document.add_paragraph("Сроки", document.styles.add_style("Заголовок 2", 1))
    document.add_paragraph("Чек", "List Bullet")
    for cell, text in zip(document.add_table(2, 2)._cells, ["Товар", "Дни", "Обувь", "14"], strict=True):
        cell.text = text
    last = document.add_paragraph(prose(250))._p
    last.append(parse_xml(f"<w:ins {nsdecls('w')}><w:r><w:t>New</w:t></w:r></w:ins>"))
    last.append(parse_xml(f"<w:del {nsdecls('w')}><w:r><w:delText>Old</w:delText></w:r></w:del>"))
    first, second = read(".docx", saved(document)).chunks
    assert first[1:] == ("Возврат", "section Возврат, paragraphs 1-2")
    assert second[1:] == ("Возврат > Сроки", "section Сроки, paragraphs 3-7")
    assert second.text == f"## Сроки\n\n- Чек\n\nТовар | Дни\nОбувь | 14\n{prose(250)}New"


def test_xlsx_shows_values_as_people_see_them_and_names_what_is_left_out():
    row = [3.0, 0.1 + 0.2, date(2025, 1, 2), datetime(2025, 1, 2, 3, 4), 0.15, "=1+1"]
    book = workbook(Prices=[[], list("abcdef"), row], Old=[["secret"]], Blank=[])
    book["Prices"]["E3"].number_format = "0%"
    book["Old"].sheet_state = "hidden"
    document = read(".xlsx", saved(book))
    text = "a | b | c | d | e | f\n3 | 0.3 | 2025-01-02 | 2025-01-02T03:04:00 | 15%"
    assert document.chunks == [Chunk(text, "Prices", "sheet Prices, row 3")]
    assert "'Old'" in document.warnings[0]
    assert "formulas" in document.warnings[1]


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ('Item,Price\nBolt,"1,5"\nNut,2\n', "rows 2-3"),
        ("\ufeffItem;Price\r\nBolt;1,5\r\n;\r\n\r\nNut;2", "rows 2-5"),
        ("sep=;\nItem;Price\nBolt;1,5\nNut;2\n", "rows 2-3"),
        ('Item\tPrice\n"Bolt\n"\t1,5\nNut\t2\n', "rows 2-3"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_csv_is_read_as_people_save_it(text, place, encoding):
    assert read(".csv", text.encode(encoding)).chunks == [Chunk("Item | Price\nBolt | 1,5\nNut | 2", "", place)]


def test_a_title_above_the_header_is_kept_but_not_repeated():
    first, *rest = chunks("Prices, 2025;;\nDate;May\n\nItem;Price;Unit\n" + "Bolt;1,5;kg\n" * 300, ".csv")
    assert first.text.startswith("Prices, 2025\nDate | May\nItem | Price | Unit\n")
    assert all(it.text.startswith("Item | Price | Unit\nBolt") for it in rest)
    assert rest[-1].place.endswith("-304")


def test_a_wide_table_names_each_value():
    rows = [",".join(f"{word}{it}" for it in range(80)) for word in ("name", "value", "value")]
    assert "name79: value79" in chunks("\n".join(rows), ".csv")[-1].text


def test_an_unclosed_quote_swallows_no_rows():
    document = read(".csv", b'Item,Price\n"Bolt,1\nNut,2\n')
    assert document.chunks[0].text.endswith("\nNut | 2")
    assert "quote" in document.warnings[0]


def swollen():
    with ZipFile(file := BytesIO(), "w", ZIP_DEFLATED, compresslevel=1) as archive, archive.open("a.xml", "w") as part:
        part.writelines([bytes(1_000_000)] * 101)
    return file.getvalue()


def scanned_docx():
    (document := docx.Document()).add_picture(picture())
    return saved(document)


def encrypted():
    """Only the marks of Office's container: its signature, and the name of its stream."""
    return b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(504) + "EncryptedPackage".encode("utf-16-le")


@pytest.mark.parametrize(
    ("suffix", "make", "cause"),
    [
        *((it, bytes, "empty") for it in SUFFIXES),
        *((it, lambda: picture().read(), "binary|corrupt") for it in SUFFIXES),
        (".txt", lambda: b" \n\n", "no text"),
        (".md", lambda: b"---\na: b\n---\n", "no text"),
        (".html", lambda: b"<title>App</title><script>run()</script>", "no text"),
        (".csv", lambda: RUSSIAN.encode("cp1251"), "save it as UTF-8"),
        (".txt", lambda: RUSSIAN.encode("utf-16-le"), "save it as UTF-8"),
        (".pdf", lambda: pdf([ENGLISH])[:400], "corrupt"),
        (".pdf", lambda: pdf([ENGLISH], password="word"), "password"),
        (".pdf", lambda: pdf([SCAN], [], [SCAN, "Page 3"]), "scanned"),
        (".docx", scanned_docx, "scans"),
        (".docx", encrypted, "password"),
        (".xlsx", encrypted, "password"),
        (".docx", swollen, "limit of 100,000,000 bytes"),
        (".docx", lambda: saved(workbook(A=[[1]])), "not really a .docx"),
        (".xlsx", lambda: saved(workbook(A=[{"XFD": 1}] * 400)), "limit of 5,000,000 cells"),
    ],
)
def test_an_unreadable_file_gives_its_cause(suffix, make, cause):
    with pytest.raises(Unreadable, match=cause):
        read(suffix, make())


def test_without_the_extra_text_is_read_and_other_formats_ask_for_it():
    script = """
import sys
sys.modules.update(dict.fromkeys(["pypdfium2", "docx", "openpyxl", "html_to_markdown"]))
from uzda.knowledge.formats import NeedsExtra, read
for suffix in ".md", ".txt", ".csv", ".html", ".pdf", ".docx", ".xlsx":
    try:
        print(read(suffix, b"Hello").chunks[0].text)
    except NeedsExtra as error:
        print(str(error).split("`")[1])
"""
    lines = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert lines == ["Hello"] * 3 + ['pip install "uzda[knowledge]"'] * 4
