import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from platformdirs import user_cache_path

from uzda.personal import find_names, names_installed, prepare_names

pytestmark = pytest.mark.skipif(not names_installed(), reason="needs the extra `ner`")
CACHE = os.environ.get("UZDA_CACHE") or str(user_cache_path("uzda"))


@pytest.fixture(scope="module", autouse=True)
def models():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UZDA_CACHE", CACHE)  # the user's own cache, so that the model is downloaded only once
        prepare_names()


def found(text):
    return [(it.kind, text[it.start : it.end]) for it in find_names(text)]


@pytest.mark.parametrize(
    ("template", "name"),
    [
        ("I am {} from Microsoft, in London.", "John O'Brien"),
        ("Передайте {} из Сбербанка в Москве.", "Ивану Петровичу Сидорову"),
        ("Договор подписан {} вчера.", "А. С. Кузнецовой"),
        ("Здравствуйте, {}! Заказ в пути.", "Анна"),
        ("меня зовут {}, где заказ?", "олег кравцов"),
        ("Курьер {} опоздал.", "John Smith"),
    ],
)
def test_people_are_found_but_not_cities_or_companies(template, name):
    assert found(template.format(name)) == [("name", name)]


@pytest.mark.parametrize(
    "address",
    [
        "г. Тверь, ул. Пушкина, д. 5, кв. 12",
        "Невский проспект, 28",
        "ленина 5 кв 3",
        "221B Baker Street, London NW1 6XE",
        "742 Evergreen Terrace, Apt 4B, Springfield, IL 62704",
    ],
)
def test_an_address_is_one_span_with_its_house_and_flat(address):
    assert found(f"to: {address}; ok") == [("address", address)]


def test_a_street_of_no_known_type_is_found_when_it_is_announced():
    assert found("I live at 18 Heron Quay. It is 18 Big Macs.") == [("address", "18 Heron Quay")]


def test_text_with_nobody_in_it_stays():
    assert found("") == found("Площадь кухни 12 метров. It is 5 minutes down the road.") == []


def test_a_name_in_escaped_json_is_found():
    [span] = find_names(text := json.dumps({"note": "Звонил\nИван Петров"}))
    assert json.loads(f'"{text[span.start : span.end]}"') == "Иван Петров"


def test_no_name_is_lost_or_cut_in_a_long_text():
    text = "We wrote to Mary Johnson about it. Потом ответил Сергей Волков, и всё решилось. " * 40
    assert [it.key for it in find_names(text)] == ["mary johnson", "сергей волков"] * 40
    assert found("!" * 1100 + " Ask Mary Johnson.") == [("name", "Mary Johnson")]


def test_threads_share_the_models():
    texts = ["Ask Mary Johnson.", "Ответил Сергей Волков."] * 4
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(find_names, texts)) == list(map(find_names, texts))


def test_a_damaged_model_is_an_error_that_says_what_to_do(tmp_path):
    (tmp_path / "encoders" / "dslim--bert-base-NER").mkdir(parents=True)
    command = [sys.executable, "-c", "import uzda.personal as it; it.prepare_names()"]
    done = subprocess.run(command, env=os.environ | {"UZDA_CACHE": str(tmp_path)}, capture_output=True, text=True)
    assert "ModelError: Cannot load" in done.stderr
    assert "to have it made anew" in done.stderr
