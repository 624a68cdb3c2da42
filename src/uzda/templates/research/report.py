"""The report as a Markdown file. Code numbers the sources, so no citation can point to one that was not read."""

import re
from hashlib import sha256
from pathlib import Path

from evidence import Finding
from pydantic import BaseModel

from uzda import Call, tool


class Section(BaseModel):
    question: str
    answer: str
    findings: list[Finding] = []
    set_aside: list[Finding] = []


def inert(text: str) -> str:
    """Outside text may not bring images, HTML, headings, quotes or citation marks of its own."""
    return re.sub(r"([\\\[\]<]|^[#>`~])", r"\\\1", " ".join(text.split()))


def render(title: str, sections: list[Section], gaps: list[str]) -> str:
    numbers: dict[str, int] = {}

    def cite(finding: Finding) -> str:
        return f"[{numbers.setdefault(finding.source, len(numbers) + 1)}]"

    parts = [f"# {inert(title)}"]
    for section in sections:
        parts += [f"## {inert(section.question)}", " ".join([inert(section.answer), *map(cite, section.findings)])]
        parts += [f"> {inert(it.quote)} {cite(it)}" for it in section.findings]
        parts += [f"> Set aside by a person: {inert(it.quote)} {cite(it)}" for it in section.set_aside]
    parts += ["## Sources", "\n".join(f"{number}. {inert(name)}" for name, number in numbers.items())]
    return "\n\n".join([*parts, *map(inert, gaps)]) + "\n"


@tool(effect="write", trusted=True, idempotent=True)
def save_report(title: str, sections: list[Section], gaps: list[str], call: Call) -> str:
    """Write the report under reports/, and give its path."""
    path = Path(__file__).parent / "reports" / f"{sha256(call.key.encode()).hexdigest()[:10]}.md"
    path.parent.mkdir(exist_ok=True)
    path.write_text(render(title, sections, gaps), "utf-8")
    return str(path)
