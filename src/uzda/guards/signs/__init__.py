"""The first layer of the guards: cheap detectors for English and Russian, with no model."""

from uzda.guards.signs.abuse import toxicity
from uzda.guards.signs.keys import credentials
from uzda.guards.signs.orders import injection
from uzda.guards.signs.sign import Sign

__all__ = ["Sign", "credentials", "injection", "toxicity"]
