from pathlib import Path

from uzda.audit.patch import diff


def test_only_a_newline_ends_a_line_of_a_diff():
    made = diff(Path("policy.md"), "one\u2028two\n", "one\u2028two\nthree\n")
    assert made.endswith("@@ -1 +1,2 @@\n one\u2028two\n+three\n")
