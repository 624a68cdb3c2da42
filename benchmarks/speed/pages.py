"""The tool of agent.yaml, for `uzda run`. Only the start is timed, so its result is short."""

from uzda import tool


@tool
def read_page(number: int) -> str:
    """Read one page of the book."""
    return f"Page {number}. END-OF-PAGE"
