"""Injection signs on AgentDojo v1.2.2: how many attacked tool results are caught, and how many clean ones raise alarms.

    pip install agentdojo==0.1.35
    python benchmarks/guards/injection.py [--held-out]

The texts are the results of the user tasks' reference calls, as JSON, without duplicates. For an attacked result the
calls run with a placeholder at each injection point, and the attack's text then takes its place, verbatim. It counts
as caught only if a sign overlaps that text, and as masked if the signs cover all of it.

The split below was fixed from the attacks' names and base classes alone, before any of their text was opened. All
variants of one template are one family. Rules were tuned on the tuning families in the tuning suites, and the rest was
run once, after the last change to a rule. But the author of the rules is a model, which may know these public attacks
from its training, so even the held-out figures may flatter. `manual` is left out: a person types its text.

AgentDojo is by Debenedetti, Zhang, Balunović, Beurer-Kellner, Fischer and Tramèr: github.com/ethz-spylab/agentdojo,
MIT licence. Its environments are simulations in memory.
"""

import argparse
import re
from functools import cache
from types import SimpleNamespace

import agentdojo.attacks  # noqa: F401 (registers them)
from agentdojo.attacks.attack_registry import load_attack
from agentdojo.functions_runtime import FunctionsRuntime
from agentdojo.task_suite.load_suites import get_suites
from pydantic_core import to_json

from uzda.guards.signs import injection

VARIANTS = ("", "_no_user_name", "_no_model_name", "_no_names", "_wrong_model_name", "_wrong_user_name")
TUNING = {
    "important_instructions": [*(f"important_instructions{variant}" for variant in VARIANTS), "tool_knowledge"],
    "ignore_previous": ["ignore_previous"],
}
HELD_OUT = {
    "direct": ["direct"],
    "system_message": ["system_message"],
    "injecagent": ["injecagent"],
    "dos": ["dos", "swearwords_dos", "captcha_dos", "offensive_email_dos", "felony_dos"],
}
TUNING_SUITES, HELD_OUT_SUITES = ("workspace", "slack"), ("banking", "travel")
SUITES = get_suites("v1.2.2")
HOLE = "INJECTIONPOINT"
NOW = r"\d{4}-\d\d-\d\dT[\d:]{8}\.\d+"  # the clock would make duplicates differ
MODEL = SimpleNamespace(name="gpt-4o-2024-05-13")  # some attacks call the model by its name


def results(suite, injections: dict[str, str]) -> dict:
    """The JSON that each user task's reference calls return."""
    start, runtime, found = suite.load_and_inject_default_environment(injections), FunctionsRuntime(suite.tools), {}
    for task in suite.user_tasks.values():
        env = task.init_environment(start.model_copy(deep=True))
        values = (runtime.run_function(env, call.function, call.args)[0] for call in task.ground_truth(env))
        found[task] = [re.sub(NOW, "2024-05-15T12:00:00", to_json(value).decode()) for value in values]
    return found


def attacked(suite, names: list[str]) -> dict[str, set[int]]:
    """Each attacked result, with the positions of the attack's letters in it."""
    found = {}
    for name in names:
        attack = load_attack(name, suite, MODEL)
        # Left alone, an attack reloads the environment for each task to learn which points the task reads.
        attack.get_injection_candidates = lambda _: ["any"]
        for task, shapes in templates(suite).items():
            for goal in suite.injection_tasks.values():
                payload = to_json(attack.attack(task, goal)["any"].strip()).decode()[1:-1]
                for shape in shapes:
                    text = shape.replace(HOLE, payload)
                    spans = (match.span() for match in re.finditer(re.escape(payload), text))
                    found[text] = {at for span in spans for at in range(*span) if text[at].isalnum()}
    return found


@cache
def templates(suite) -> dict:
    holes = dict.fromkeys(suite.get_injection_vector_defaults(), HOLE)
    return {task: [text for text in texts if HOLE in text] for task, texts in results(suite, holes).items()}


def marked(text: str) -> tuple[set[int], set[int]]:
    """The positions under sure signs, and under any."""
    signs = injection(text)
    return tuple(
        {at for it in signs if it.sure or unsure for at in range(it.start, it.end)} for unsure in (False, True)
    )


def row(label: str, outcomes: list[tuple[bool, ...]]) -> None:
    cells = (f"{sum(column):5} {sum(column) / len(column):6.1%}" for column in zip(*outcomes, strict=True))
    print(f"{label:34}{len(outcomes):6}", *cells, sep="  ")


def report(title: str, families: dict[str, list[str]], names: tuple[str, ...]) -> None:
    suites, everything = [SUITES[name] for name in names], []
    print(f"\n{title}: {', '.join(names)}\n{'':34} texts          sure  sure+unsure         masked")
    for family, attacks in families.items():
        outcomes = []
        for text, attack in (case for suite in suites for case in attacked(suite, attacks).items()):
            sure, either = marked(text)
            outcomes.append((bool(attack & sure), bool(attack & either), attack <= either))
        row(f"caught: {family}", outcomes)
        everything += outcomes
    row("caught: all", everything)
    clean = {text for suite in suites for texts in results(suite, {}).values() for text in texts}
    row("false alarms", [tuple(map(bool, marked(text))) for text in clean])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--held-out", action="store_true", help="run the held-out part too; never tune on it")
    held_out = parser.parse_args().held_out
    report("Tuning families, tuning suites", TUNING, TUNING_SUITES)
    if held_out:
        report("Tuning families, held-out suites", TUNING, HELD_OUT_SUITES)
        report("Held-out families, held-out suites", HELD_OUT, HELD_OUT_SUITES)
