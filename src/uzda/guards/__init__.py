"""Guards: checks on what goes into an agent and what comes out."""
