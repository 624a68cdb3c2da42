"""The journal: each run is an append-only list of typed events, and everything else is read from it."""
