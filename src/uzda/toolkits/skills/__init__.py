"""Agent Skills: folders of instructions that the model sees by name and loads when it needs them."""

from functools import cache
from itertools import islice
from typing import Annotated, Any

from pydantic import Field

from uzda.data import clean
from uzda.knowledge.shelf import Keywords
from uzda.toolkits import Site
from uzda.toolkits.skills.front_matter import Fault
from uzda.toolkits.skills.settings import Settings
from uzda.toolkits.skills.skill import Skill, find, read
from uzda.tools.tool import Tool, tool
from uzda.types import ToolError, suggest

MAX_CATALOGUE = 8_000
MAX_FILES = 100
MAX_FOUND = 10
_Short = Annotated[str, Field(max_length=500)]


def tools(settings: Settings, site: Site) -> list[Tool[Any, Any]]:
    """Neither is `trusted`: the owner installed the skills, but a stranger may have written them."""
    skills = _installed(settings, site)
    ordered = list(skills.values())
    index = cache(lambda: Keywords((it.name, it.description, "") for it in ordered))

    @tool(effect="read", timeout=10)
    def load_skill(name: _Short, file: _Short | None = None) -> str:
        if not (skill := skills.get(name)):
            raise ToolError(f"There is no such skill. {suggest(name, skills)}")
        try:
            if file:
                return read(skill.folder, file)
            files = list(islice(skill.files(), MAX_FILES + 1))
            listed = ", ".join(files[:MAX_FILES]) + (", …" if len(files) > MAX_FILES else "")
            return skill.body() + (clean(f"\n\nThis skill's files, to load with `file`: {listed}") if files else "")
        except Fault as fault:
            raise ToolError(str(fault)) from None

    @tool(effect="read", timeout=10)
    def find_skills(query: _Short) -> dict[str, str]:
        """Search the skills' names and descriptions by keywords."""
        return {it.name: it.description for it in (ordered[i] for i in index().search(query)[:MAX_FOUND])}

    load_skill.description = (
        "Load a skill's instructions before a task that it fits, or with `file` one of its files. "
        f"A skill gives you no new tools or rights, and this runs no scripts.\n{_catalogue(skills)}"
    )
    return [load_skill, find_skills]


def _installed(settings: Settings, site: Site) -> dict[str, Skill]:
    skills: dict[str, Skill] = {}
    faults = []
    for folder in settings.folders:
        try:
            paths = list(find(site.folder / folder))
        except OSError as error:
            raise site.error(f"Cannot read the folder {error.filename}: {error.strerror}.") from None
        if not paths:
            raise site.error(f"There is no skill in {folder}. A skill is a folder with a SKILL.md.")
        for path in paths:
            try:
                skill = Skill.at(path)
                if (other := skills.setdefault(skill.name, skill)) != skill:
                    raise Fault(f"The skill in {other.folder} is also called '{skill.name}'. Rename one.")
            except Fault as fault:
                faults.append(f"{path}:{fault.line}: {fault}")
    if faults:
        raise site.error("\n".join(faults[:10]))
    return dict(sorted(skills.items()))


def _catalogue(skills: dict[str, Skill]) -> str:
    """The fullest form that fits."""
    search = f"There are {len(skills)} skills. Search their descriptions with find_skills."
    forms = (
        "\n".join(f"- {name}: {it.description}" for name, it in skills.items()),
        "\n".join([search, *(f"- {name}: {it.description[:100]}" for name, it in skills.items())]),
        f"{search}\n{', '.join(skills)}",
    )
    return next((it for it in forms if len(it) <= MAX_CATALOGUE), search)
