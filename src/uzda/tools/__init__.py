"""Tools: Python functions, with the facts that the gate needs about them."""
