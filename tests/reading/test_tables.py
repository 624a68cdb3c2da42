from datetime import date
from decimal import Decimal
from typing import Literal

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import AliasChoices, BaseModel, Field

from uzda import FileError, read_table, read_text


class Payment(BaseModel):
    day: date = Field(validation_alias=AliasChoices("date", "дата"))
    amount: Decimal = Field(validation_alias=AliasChoices("amount", "сумма"))
    kind: Literal["card", "cash"] = "card"
    paid: bool | None = None


CLEAN = [Payment(date=date(2027, 1, 2), amount=Decimal("1234.5")), Payment(date=date(2027, 1, 31), amount=-7)]


@pytest.fixture
def table(tmp_path):
    def read(text, encoding="utf-8", **options):
        (path := tmp_path / "t.csv").write_bytes(text.encode(encoding))
        return read_table(path, Payment, **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "date,amount\n2027-01-02,1234.5\n2027-01-31,-7",
        '\ufeffPayments, "Shop" Ltd\r\n\r\nДата;СУММА;Kind;\r\n02.01.2027;1\u00a0234,50 ₽;CARD;\r\n'
        ";;\r\n31.01.27;−7 руб.;;\r\n",
        'sep=,\nAmount, Date\n"$1,234.50", 1/2/2027 3:00 PM\n($7.00), 1/31/2027\n',
        "<DATE>\t<AMOUNT>\n20270102\t1.234,5\n<DATE>\t<AMOUNT>\n31-Jan-27\t7-\n",
        "date|amount\n2 января 2027 г.|1.2345e3\nJanuary 31st, 2027|-7\n",
        "date;amount\n02/01/2027;1234,500\n31/01/2027;-7\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(table, text):
    assert table(text) == table(text, "utf-16") == CLEAN


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("date,amount\n01/02/2027,1\n", "Line 2, date: '01/02/2027' may have its day or its month first"),
        ("date;amount\n2027-01-02;1.234\n", "may be 1.234 or 1234"),
        ('date,amount\n2027-01-02,"1,234"\n', "may be 1.234 or 1234"),
        ("date,amount\n2027-01-02,12,5\n", "Line 2 has more cells"),
        ("date,amount\n2027-02-30,1\n", "is not a date"),
        ("date,amount\n2027-01-02,1\nTotal,2\n", "Line 3 may or may not be a total"),
        ("date,amount\n2027-01-02,\n", "Fill it in"),
        ("date,amount,paid\n2027-01-02,1,maybe\n", "neither yes nor no"),
        ('date,amount\n2027-01-02,"1\n2027-01-03,2\n', "Line 2 has a quote"),
        ("date;amount\n2027-01-02;100 20\n", "is not a number"),
        ("date;amount\n2027-01-02;$5\n2027-01-02;5 руб.\n", "mixes"),
        ("date,amount,kinds\n2027-01-02,1,cash\n", "meant as 'kind'"),
        ("date,amount,kind\n2027-01-02,1,4.07028E+19\n", "lost digits"),
        ("date,sum\n", "Add: amount or сумма"),
        ("date,amount,Amount\n", "two columns"),
    ],
)
def test_what_would_take_a_guess_is_refused_with_its_place(table, text, why):
    with pytest.raises(FileError, match=f"t.csv: .*{why}"):
        table(text)


def test_options_settle_what_the_file_leaves_open(table):
    assert table("date;amount\n01/02/2027;1.234\n", decimal=",", day_first=False)[0] == Payment(
        date="2027-01-02", amount=1234
    )
    with pytest.raises(FileError, match="save it as UTF-8"):
        table("дата;сумма\n", "cp1251")


def test_a_workbook_is_a_table_too_and_text_has_plain_line_ends(tmp_path):
    book = openpyxl.Workbook()
    for line in (["Payments"], [], ["Date", "Amount"], [date(2027, 1, 2), 1234.5], [date(2027, 1, 31), -7]):
        book.create_sheet("Data").append(line) if len(book.worksheets) == 1 else book["Data"].append(line)
    book.save(tmp_path / "t.xlsx")
    (tmp_path / "a.txt").write_bytes("\ufeffa\r\nб".encode())
    assert read_table(tmp_path / "t.xlsx", Payment) == CLEAN and read_text(tmp_path / "a.txt") == "a\nб"


@given(st.lists(st.decimals(-(10**9), 10**9, places=3), min_size=1), st.sampled_from([",.", ".,", " ,", "'."]))
def test_a_number_is_read_right_or_not_at_all(table, numbers, marks):
    written = (f"{it:,}".translate(str.maketrans(",.", marks)) for it in numbers)
    try:
        assert [it.amount for it in table("date;amount\n" + "".join(f"2027-01-02;{it}\n" for it in written))] == numbers
    except FileError as error:
        assert "may be" in str(error)


def test_a_line_of_totals_is_left_out_only_if_its_words_and_its_numbers_agree(tmp_path):
    class Debt(BaseModel):
        firm: str
        count: int
        owed: Decimal

    def firms(*lines):
        (path := tmp_path / "t.csv").write_text("\n".join(["firm;count;owed", "A;1;5", "B;1;1,5", *lines]))
        return [it.firm for it in read_table(path, Debt)]

    assert firms("Subtotal;2;6,5", "Total Oil;1;2", "ИТОГО\xa0по счёту:;;8,50") == ["A", "B", "Total Oil"]
    levels = "Подытог;2;6,5", "C;1;1", "Total for C;1;1", "TOTAL USD;3;7,5", "D;1;2", "Total;1;2", "Grand total;4;9,5"
    assert firms(*levels, "Account Total;--;--") == ["A", "B", "C", "D"]
    for doubtful in ("Total;2;720", "Итого с НДС;;7,8", "Total incl. VAT;;7,8", "A Total;2;6,5", "Сумма;2;6,5"):
        with pytest.raises(FileError, match="Line 4 may or may not be a total"):
            firms(doubtful, "C;1;1")


def test_a_word_in_a_note_makes_no_total_and_a_doubtful_line_is_never_counted(tmp_path):
    class Cost(BaseModel):
        name: str
        amount: int

    def names(*lines):
        (path := tmp_path / "t.csv").write_text("\n".join(["name,amount,note", *lines]))
        return [it.name for it in read_table(path, Cost)]

    for note in ("Всего 3 коробки", "Vanguard Total Stock Market", "Премия по итогам года"):
        assert names("A,10,", "B,20,", f"C,30,{note}", f"D,7,{note}") == [*"ABCD"]
    assert names("Total Oil,10,", "B,10,") == ["Total Oil", "B"]
    assert names("A,5,", "Всего понемногу,5,", "C,3,") == ["A", "Всего понемногу", "C"]
    last = "B,30,Total", "Итоговая сумма,30,", "** Net total due **,30,", "Total,oops,"
    for lines in (*(["A,10,", "B,20,", it] for it in last), ["Total Expenses,30,", "A,10,", "B,20,"]):
        with pytest.raises(FileError, match="may or may not be a total"):
            names(*lines)
    (path := tmp_path / "t.csv").write_text("region,name,amount\nNorth,A,10\nNorth,B,20\nNorth,Итого по региону,30")
    assert [it.name for it in read_table(path, Cost)] == ["A", "B"]
