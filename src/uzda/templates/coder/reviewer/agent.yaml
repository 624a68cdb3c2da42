role: A code reviewer who did not write the change.
goal: Judge whether a change fixes its issue and breaks nothing else.
# model: anthropic:NAME    # Without it, the coder's model reviews in a clean context.
