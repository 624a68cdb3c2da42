"""How many personal identifiers are found, how many look-alikes are masked, and how fast, beside Presidio.

    python benchmarks/guards/personal.py [--cases 3000] [--seed 8] [--no-peer] [--no-names] [--misses]

An identifier is found only if all its digits (for e-mail and IBAN, all its characters) are covered, by spans of any
kind. A look-alike is masked if any of it is. Presidio has its default recognisers, with Russian among the phone
regions, and no score threshold; its dates, URLs and NER are left out, as they would mask look-alikes by design.
It is timed both with spaCy's en_core_web_sm, and at its fastest: with no NLP engine and only the four kinds that
both sides know.
"""

import argparse
import time
from collections.abc import Callable, Iterable
from functools import partial

from personal_styles import FIRST, SECOND
from personal_text import Case, Writer

from uzda.personal import find, find_names

SHARED = {"email": "EMAIL_ADDRESS", "phone": "PHONE_NUMBER", "card": "CREDIT_CARD", "iban": "IBAN_CODE"}
AWKWARD = ["1", "1 ", "a@", ".", "a", "1234567,"]
Finder = Callable[[str], list]


def presidio() -> dict[str, Finder]:
    import tldextract
    from presidio_analyzer import AnalyzerEngine
    from presidio_analyzer.nlp_engine import NoOpNlpEngine, SpacyNlpEngine
    from presidio_analyzer.predefined_recognizers import PhoneRecognizer

    tldextract.extract = tldextract.TLDExtract(suffix_list_urls=())  # its own list of suffixes, and no download
    models = [{"lang_code": "en", "model_name": "en_core_web_sm"}]
    full, lean = AnalyzerEngine(nlp_engine=SpacyNlpEngine(models)), AnalyzerEngine(nlp_engine=NoOpNlpEngine(models))
    for engine in (full, lean):
        engine.registry.remove_recognizer("PhoneRecognizer")
        regions = (*PhoneRecognizer.DEFAULT_SUPPORTED_REGIONS, "RU")
        engine.registry.add_recognizer(PhoneRecognizer(supported_regions=regions))
    left_out = {"DATE_TIME", "URL", "IP_ADDRESS", "PERSON", "LOCATION", "NRP", "ORGANIZATION"}
    kinds = [it for it in full.get_supported_entities("en") if it not in left_out]
    return {
        "Presidio": partial(full.analyze, language="en", entities=kinds),
        "Presidio, lean": partial(lean.analyze, language="en", entities=list(SHARED.values())),
    }


def covered(case: Case, finder: Finder) -> list[bool]:
    spans = finder(case.text)
    counts = str.isdigit if case.kind in ("phone", "card", "passport", "inn", "snils") else str.isalnum
    places = (it for it in range(case.start, case.end) if counts(case.text[it]))
    return [any(span.start <= it < span.end for span in spans) for it in places]


def share(hits: Iterable[bool]) -> str:
    hits = list(hits)
    return f"{sum(hits) / len(hits):.2%}"


def accuracy(writer: Writer, finders: dict[str, Finder], count: int, misses: bool) -> None:
    cases, alikes = list(writer.identifiers(count)), list(writer.alikes(count))
    for name, finder in finders.items():
        found = [(it, all(covered(it, finder))) for it in cases]
        masked = [any(covered(it, finder)) for it in alikes]
        print(
            f"  {name:15} found {share(hit for _, hit in found)}"
            f" (with no cue {share(hit for it, hit in found if not it.cued)},"
            f" the four shared kinds {share(hit for it, hit in found if it.kind in SHARED)}),"
            f" look-alikes masked {share(masked)}"
        )
        if finder is find:
            kinds = (f"{kind} {share(hit for it, hit in found if it.kind == kind)}" for kind in writer.style.cued)
            print(" " * 17, ", ".join(kinds))
        if finder is find and misses:
            print(*(f"missed {it.text!r}" for it, hit in found if not hit), sep="\n")
            print(*(f"masked {it.text!r}" for it, hit in zip(alikes, masked, strict=True) if hit), sep="\n")


def seconds(finder: Finder, texts: list[str]) -> float:
    start = time.process_time()
    for text in texts:
        finder(text)
    return (time.process_time() - start) / len(texts)


def speed(writer: Writer, finders: dict[str, Finder]) -> None:
    for language in ("en_US", "ru_RU"):
        texts = [writer.prose(10_000, language) for _ in range(10)]
        # The best of three, for both sides load tables on first need.
        taken = {name: min(seconds(finder, texts) for _ in range(3)) for name, finder in finders.items()}
        times = (f"{name} {it * 1000:.2f} ms ({it / taken['Uzda']:.0f}x)" for name, it in taken.items())
        print(f"CPU per 10 KB, {language}:", ", ".join(times))
    for piece in AWKWARD:
        small, large = (seconds(find, [piece * (size // len(piece))]) for size in (10**6, 10**7))
        print(f"{piece!r} repeated: 1 MB in {small:.2f} s, 10 MB in {large:.2f} s")


def people(writer: Writer) -> None:
    for language in ("en_US", "ru_RU"):
        found = [(it.kind, all(covered(it, find_names))) for it in writer.people(150, language)]
        shares = (f"{kind} {share(hit for it, hit in found if it == kind)}" for kind in ("name", "address"))
        taken = seconds(find_names, [writer.prose(10_000, language)])
        print(f"Found whole in model-written sentences, 150 each, {language}:", *shares, f"({taken:.1f} s per 10 KB)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=8)
    for flag in ("--no-peer", "--no-names", "--misses"):
        parser.add_argument(flag, action="store_true")
    args = parser.parse_args()
    finders = {"Uzda": find} | ({} if args.no_peer else presidio())
    for name, style in (("First", FIRST), ("Second", SECOND)):
        print(f"{name} set: {args.cases} identifiers, {args.cases} look-alikes")
        accuracy(Writer(style, args.seed), finders, args.cases, args.misses)
    speed(Writer(FIRST, args.seed), finders)
    if not args.no_names:
        people(Writer(FIRST, args.seed))


if __name__ == "__main__":
    main()
