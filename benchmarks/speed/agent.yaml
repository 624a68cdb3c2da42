name: reader
role: Reader.
goal: Read every page.
tools:
  - python: pages.py
authority:
  read_page: analyse
model: openai:gpt-4o-mini
