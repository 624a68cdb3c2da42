"""A run on a terminal: an account of what happens, and questions asked in place."""
