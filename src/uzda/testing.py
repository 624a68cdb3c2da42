"""What users need to test their agents without a model."""

from uzda.models.scripted import ScriptedModel, call
from uzda.types import Reply, Usage

__all__ = ["Reply", "ScriptedModel", "Usage", "call"]
