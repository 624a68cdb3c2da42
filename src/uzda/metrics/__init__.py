"""What the journal says of how agents do: figures, users' ratings and, in `tracing`, OpenTelemetry's spans."""

from uzda.metrics.figures import Stats, stats
from uzda.metrics.rating import rate

__all__ = ["Stats", "rate", "stats"]
