name: analysis
role: Equity analyst.
goal: Give a view of each stock, with reasons.
workflow: analysis.py:analyse
output: {views: object}
limits: {steps: 200}
