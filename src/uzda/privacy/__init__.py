"""People's rights over what a store holds of them, and the store owner's duties."""

from uzda.privacy.keys import rekey
from uzda.privacy.rights import consent, erase, export, purge
from uzda.privacy.trail import audit_trail

__all__ = ["audit_trail", "consent", "erase", "export", "purge", "rekey"]
