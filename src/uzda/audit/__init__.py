"""Judges a contract without a model and without effects: on its own, and against the runs in a store."""

from uzda.audit.autonomy import suggest
from uzda.audit.backtest import backtest
from uzda.audit.check import check

__all__ = ["backtest", "check", "suggest"]
