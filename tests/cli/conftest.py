import pytest
from support import write


@pytest.fixture
def clerk(tmp_path, server):
    """An agent in a folder. Its refunds are the lines of `paid.txt`."""
    return write(
        tmp_path / "clerk",
        agent_yaml="""
            role: Clerk.
            goal: Help.
            tools: [{python: tools.py}]
            authority:
              refund:
                - {when: args.amount > 1000, level: deny, why: Too much.}
                - {when: args.amount <= 50, level: act}
                - {level: propose, by: manager}
            limits: {steps: 3}
        """,
        tools_py="""
            import time
            from decimal import Decimal
            from pathlib import Path

            from uzda import tool

            PAID = Path(__file__).with_name("paid.txt")

            @tool(effect="critical", trusted=True)
            def refund(amount: Decimal, note: str = "", hang: bool = False) -> str:
                print("noise from a tool")
                with PAID.open("a") as file:
                    print(amount, file=file)
                time.sleep(60 * hang)
                return f"Sent. {note}"

            @refund.undo
            def take_back():
                PAID.write_text("")
        """,
        paid_txt="",
    )
