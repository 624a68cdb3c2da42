import json
import subprocess
import sys
import time

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from uzda.personal import KINDS, find


def found(text):
    return [(it.kind, text[it.start : it.end]) for it in find(text)]


SPELLINGS = [
    ("email", "Ann.Lee+shop@Example.com", "ann.lee+shop@example.com", "ann.lee%2Bshop%40example.com"),
    ("email", "иван@почта.рф", json.dumps("иван@почта.рф")[1:-1]),
    ("phone", "+7 (916) 123-45-67", "89161234567", "8\xa0916\xa0123‑45‑67", "(916) 123-45-67", "%2B7%20916%201234567"),
    ("phone", "(212) 555-0134", "+1 212 555 0134", "212.555.0134", "212/555-0134", "1-212-555-0134"),
    ("phone", "020 7946 0958", "+44 (0)20 7946 0958", "0044 20 7946 0958"),
    ("card", "4111 1111 1111 1111", "4111111111111111", "4111-1111-1111-1111", "4111+1111+1111+1111"),
    ("iban", "GB82 WEST 1234 5698 7654 32", "gb82west12345698765432"),
    ("passport", "45 09 № 123456", "4509 123456", "4509 номер 123456"),
    ("inn", "500100732259", "5001 0073 2259"),
    ("snils", "112-233-445 95", "11223344595", "112 233 445 95"),
]


@pytest.mark.parametrize("case", SPELLINGS, ids=lambda it: it[1])
def test_every_spelling_of_a_value_is_found_whole_and_has_one_key(case):
    kind, *spellings = case
    for it in spellings:
        assert found(f"Here: {it}, thanks") == [(kind, it)]
    assert len({find(it)[0].key for it in spellings}) == 1


@pytest.mark.parametrize("kind", ["passport", "inn", "phone", "snils", "card"])
@pytest.mark.parametrize("value", ["4509123456", "1700000000", "12345", "AB1234567"])
def test_a_labelled_value_is_found_even_with_a_wrong_checksum(kind, value):
    record = json.dumps({"id": 3, kind: value})
    assert found(record) == found(json.dumps({"result": record})) == [(kind, value)]


def test_a_document_given_field_by_field_is_found():
    record = {"order": {"number": "482130"}, "passport": {"series": "45 09", "number": "123456"}}
    assert found(json.dumps(record)) == [("passport", "45 09"), ("passport", "123456")]


def test_a_header_labels_its_column_and_no_other():
    table = 'Here, as you asked:\norder_id,note,passport\n4509123450,"late, again",4509123456\n'
    assert found(table) == found(json.dumps(table)) == [("passport", "4509123456")]


def test_a_key_that_only_mentions_a_kind_labels_nothing():
    record = {"card_limit": 15000000, "passport_issued": "12.03.2015", "phone_verified_at": 1700000000}
    assert found(json.dumps(record | {"call_id": "123456789", "card": "**** 1234"})) == []


def test_a_cue_is_read_through_escapes():
    assert found(json.dumps("паспорт:\n4509123456")) == [("passport", "4509123456")]
    assert found(json.dumps("to:\nann@example.com")) == [("email", "ann@example.com")]


def test_the_word_order_speaks_of_one_number_only():
    assert found("Заказ 9161234567 не пришёл, 89261234567") == [("phone", "89261234567")]


def test_neighbouring_numbers_are_told_apart():
    assert found("4111 1111 1111 1111 12/27") == [("card", "4111 1111 1111 1111")]
    assert found("2024-01-15 8 916 123 45 67 8 926 123 45 67") == [
        ("phone", "8 916 123 45 67"),
        ("phone", "8 926 123 45 67"),
    ]
    assert found("1) 4509 123456") == [("passport", "4509 123456")]
    assert found("ИНН/КПП 7707083893/770101001") == [("inn", "7707083893")]
    assert len(find(" ".join(f"8916123456{it}" for it in range(10)))) == 10


def test_keys_give_away_names_and_addresses():
    record = {"name": "Kettle", "firstName": "Ann", "фио": "Орлов Пётр", "address": 'Flat "B", 5 High St'}
    record |= {"ip_address": "10.0.0.1", "server": {"address": "db:5432"}, "file_name": "a b"}
    assert found(json.dumps(record, ensure_ascii=False)) == [
        ("name", "Ann"),
        ("name", "Орлов Пётр"),
        ("address", r"Flat \"B\", 5 High St"),
    ]
    assert [it.key for it in find(json.dumps(record))][:2] == [it.key for it in find(repr(record))][:2]
    assert find(json.dumps(record))[1].key == "орлов петр"


@pytest.mark.parametrize(
    "text",
    [
        "Order 9161234567, invoice 4509-123456",
        "Итого 8 916 123 456 руб., or $9161234567",
        "2024-01-15 10:30:00, 15.01.2024, 1705314600, 1705314600123",
        "1Z999AA10123456784, RA916123456RU, 9400 4111 1111 1111 1111 22",
        "10.0.19045.3803 on 192.168.100.200 at 55.7512445, 37.6184231",
        "550e8400-e29b-41d4-a716-500100732259 da39a3ee89161234567bfef9",
        "logo@2x.png, lodash@4.17.21, git@github.com:a/b",
        "4111 1111 1111 1112 and GB82 WEST 1234 5698 7654 33",
    ],
)
def test_look_alikes_stay(text):
    assert found(text) == []


PIECES = [it for case in SPELLINGS for it in case] + [*"0178 -.()+@,:\"'\\\n%№", "\\u04", "\\n", '"person": "', "%D0"]


@seed(8)
@settings(max_examples=400, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=30).map("".join))
def test_spans_are_sorted_disjoint_and_in_range_on_any_text(text):
    end = 0
    for span in find(text):
        assert end <= span.start < span.end <= len(text)
        assert span.kind in KINDS
        end = span.end


@pytest.mark.parametrize("piece", ["1", "1 ", "a@", ".", "a", "\\", "a@a.a", "1234567,", '"person":"', "ab12"])
def test_awkward_text_takes_linear_time(piece):
    def seconds(size):
        start = time.process_time()
        find(piece * (size // len(piece)))
        return time.process_time() - start

    assert any(seconds(160_000) < 24 * seconds(20_000) + 0.05 for _ in range(3))  # one may meet the collector


def test_importing_loads_no_tables_and_no_models():
    code = "import sys, uzda.personal; assert not {'stdnum', 'phonenumbers', 'numpy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
