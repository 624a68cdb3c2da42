"""The contract: its schema, how it is loaded, and the conditions in it."""
