"""The tools that `reminders:` and `telegram:` bring. The server fires triggers, and runs the channels."""
