"""Times 5 and 1,000 skills through an Agent, beside reading the same files with PyYAML.

python benchmarks/toolkits/skills.py
"""

import tempfile
from functools import partial
from pathlib import Path
from timeit import repeat

import yaml

from uzda import Agent
from uzda.testing import ScriptedModel, call


def ms(function):
    return min(repeat(function, number=1, repeat=3)) * 1000


def bare(folder):
    return [yaml.safe_load(it.read_text().split("---")[1]) for it in folder.glob("*/SKILL.md")]


for count in (5, 1_000):
    with tempfile.TemporaryDirectory() as store:
        folder = Path(store, "skills")
        for i in range(count):
            (folder / f"chore-{i}").mkdir(parents=True)
            head = f"name: chore-{i}\ndescription: {f'Use for chores of kind {i}. ' * 8}"
            (folder / f"chore-{i}/SKILL.md").write_text(f"---\n{head}\n---\n" + "Do the next step.\n" * 300)
        model = ScriptedModel(*[call("find_skills", query="kind 3"), call("load_skill", name="chore-3"), "Done."] * 3)
        load = partial(Agent, role="Clerk.", goal="Help.", tools=[{"skills": str(folder)}], model=model, store=store)
        ours, theirs, run = ms(load), ms(partial(bare, folder)), ms(partial(load().run_sync, "Go"))
        assert model.prompts[-1].messages[-1].text.startswith("Do the next step.")
        shown = sum(len(it.description) for it in model.prompts[0].tools if "skill" in it.name)
        print(
            f"{count:5} skills: load {ours:.1f} ms, bare {theirs:.1f} ms, {ours / theirs:.2f}x; "
            f"a run that finds and loads one {run:.1f} ms; {shown} characters in the prompt"
        )
