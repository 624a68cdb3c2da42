"""Agents in the protocols of others. Each is a thin caller of `Visit`, and loads its SDK on first use."""
