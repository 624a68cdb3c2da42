"""A run: its steps, the gate that every call passes, and the people it waits for."""
