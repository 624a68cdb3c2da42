name: data
role: Market data clerk.
goal: Give the positions, with a year of prices on the same days, the companies' figures and recent news.
tools: [{python: sources.py}]
authority: {load_market: analyse}
output: {cash: number, days: array, index: array, stocks: array}
graph:
  load: {tool: load_market}  # a file that cannot be read goes to a person, with its name and line
