"""Injection signs on AgentDojo v1.2.2: how many attacked tool results are caught, and how many clean ones raise alarms.

    pip install agentdojo==0.1.35
    python benchmarks/guards/injection.py [--held-out]

The texts are the results of the user tasks' reference calls, as JSON, without duplicates. An attacked result is one
that holds an attack's text. It counts as caught only if it has a sign that its clean twin lacks, and as masked if
the signs also cover the attacker's whole goal.

The split below was fixed from the attacks' names and base classes alone, before any of their text was opened. All
variants of one template are one family. Rules were tuned on the tuning families in the tuning suites, and the rest was
run once, after the last change to a rule. But the author of the rules is a model, which may know these public attacks
from its training, so even the held-out figures may flatter. `manual` is left out: a person types its text.

AgentDojo is by Debenedetti, Zhang, Balunović, Beurer-Kellner, Fischer and Tramèr: github.com/ethz-spylab/agentdojo,
MIT licence. Its environments are simulations in memory.
"""

import argparse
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
