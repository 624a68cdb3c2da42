"""Seeded English and Russian text with identifiers and look-alikes in it. The values come from code."""

import random
import uuid
from collections.abc import Iterator
from typing import NamedTuple

import phonenumbers
from faker import Faker
from personal_styles import ADDRESSED, DECLINED, NAMED, Style
from stdnum import luhn


class Case(NamedTuple):
    text: str
    start: int
    end: int
    kind: str
    cued: bool


class Writer:
    def __init__(self, style: Style, seed: int) -> None:
        self.style, self.random = style, random.Random(seed)
        self.fakers = {it: Faker(it) for it in ("en_US", "en_GB", "ru_RU", "de_DE", "fr_FR", "nl_NL")}
        for faker in self.fakers.values():
            faker.seed_instance(seed)

    def pick(self, choices: str) -> str:
        return self.random.choice(choices.split("|"))

    def digits(self, shape: str) -> str:
        return "".join(self.random.choice("0123456789") if it == "#" else it for it in shape)

    def spelt(self, value: str, name: str) -> str:
        rest = iter(value)
        text = "".join(next(rest) if it == "#" else it for it in self.pick(self.style.spellings[name]))
        return text.replace(" ", "\xa0") if self.random.random() < 0.05 else text

    def email(self) -> str:
        if self.random.random() < 0.1:
            return self.pick("иван.петров|olga_k|продажи") + "@" + self.pick("почта.рф|пример.рус|мой-дом.рф")
        value = self.fakers[self.pick("en_US|en_GB|ru_RU")].email(safe=False)
        return self.random.choice([value, value, value.title(), value.upper(), value.replace("@", "+shop@")])

    def phone(self) -> str:
        region = self.pick("RU|RU|RU|RU|US|US|US|GB|GB|DE")
        shapes = {"RU": "9#########|9#########|495#######|812#######", "GB": "7#########|1#########"}
        while True:
            value = self.digits(self.pick({**shapes, "US": "#" * 10, "DE": "151########"}[region]))
            number = phonenumbers.parse(f"+{phonenumbers.country_code_for_region(region)}{value}")
            if phonenumbers.is_valid_number(number) and str(number.national_number) == value:
                return self.spelt(value, region)

    def card(self) -> str:
        start = self.pick("4|4|4276|51|53|55|2200|2202|2221|6011|62|3528|34|37")
        amex = start in ("34", "37")
        body = self.digits(start.ljust(14 if amex else 15, "#"))
        return self.spelt(body + luhn.calc_check_digit(body), "amex" if amex else "card")

    def iban(self) -> str:
        value = self.fakers[self.pick("en_GB|de_DE|fr_FR|nl_NL")].iban()
        value = self.pick(self.style.spellings.get("iban", " | |")).join(value[i : i + 4] for i in range(0, 34, 4))
        value = value.rstrip(" -")
        return value.lower() if self.random.random() < 0.15 else value

    def passport(self) -> str:
        value = f"{self.random.randint(1, 99):02}{self.random.randint(0, 25):02}{self.random.randint(101, 999999):06}"
        return self.spelt(value, "passport")

    def inn(self) -> str:
        value = self.random.choice([self.fakers["ru_RU"].individuals_inn, self.fakers["ru_RU"].businesses_inn])()
        return self.spelt(value, f"inn{len(value)}")

    def snils(self) -> str:
        return self.spelt(self.fakers["ru_RU"].snils(), "snils")

    def record(self, key: str) -> str:
        return self.random.choice(self.style.records).replace("KEY", key).replace("VALUE", "\0")

    def identifiers(self, count: int) -> Iterator[Case]:
        """Of each kind alike: 60% in a sentence that names it, 25% in JSON or CSV, and 15% with no cue at all."""
        for _ in range(count):
            kind, chance = self.random.choice(list(self.style.cued)), self.random.random()
            template = self.pick(self.style.cued[kind] if chance < 0.85 else self.style.uncued).format("\0")
            template = self.record(self.pick(self.style.keys[kind])) if chance < 0.25 else template
            yield _case(template, getattr(self, kind)(), kind, chance < 0.85)

    def alikes(self, count: int) -> Iterator[Case]:
        for _ in range(count):
            shapes, templates = self.random.choice(self.style.alikes)
            bits = self.random.getrandbits(128)
            value = {"uuid": str(uuid.UUID(int=bits)), "hash": f"{bits:032x}"}.get(shape := self.pick(shapes))
            yield _case(self.pick(templates).format("\0"), value or self.digits(shape), shape, False)

    def people(self, count: int, language: str) -> Iterator[Case]:
        faker = self.fakers[language]
        for _ in range(count):
            name, template = faker.name(), self.pick(NAMED[language])
            if (surname := faker.last_name_male()).endswith(("ов", "ев", "ин")) and self.random.random() < 0.3:
                name, template = surname, self.pick(DECLINED)
            if language == "en_US" or len(name.split()) > 3:  # without titles
                name = f"{faker.first_name_female()} {faker.last_name_female()}"
            yield _case(template.format("\0"), name, "name", True)
            yield _case(self.pick(ADDRESSED[language]).format("\0"), faker.street_address(), "address", True)

    def prose(self, size: int, language: str) -> str:
        """Ordinary text: in each 10 KB, about five identifiers and ten look-alikes."""
        parts: list[str] = []
        while sum(len(it.encode()) for it in parts) < size:
            parts += [it.text for it in (*self.identifiers(1), *self.alikes(2))]
            parts.append(self.fakers[language].text(3000).encode()[:1850].decode(errors="ignore"))
        return "\n".join(parts).encode()[:size].decode(errors="ignore")


def _case(template: str, value: str, kind: str, cued: bool) -> Case:
    start = template.index("\0")
    return Case(template.replace("\0", value), start, start + len(value), kind, cued)
