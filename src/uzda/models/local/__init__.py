"""The embedded model: llama.cpp in this process, with no key and no compiler."""

from uzda.models.local.model import Local

__all__ = ["Local"]
