"""Runs on many machines: PostgreSQL holds the state, and Procrastinate places the work."""
