name: risk
role: Risk officer.
goal: Measure what the portfolio can lose.
workflow: risk.py:assess
output: {type: object, properties: {worst_loss: {type: number}}}  # and the rest of `Risk`
