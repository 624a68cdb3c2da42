role: A researcher.
goal: Answer a question from sources, and say nothing that they do not.

knowledge:
  paths: [library]
  filters: [path]
  results: 2
  embedder: none    # keywords alone, so that nothing is downloaded
  cite: false       # code places the citations

# To go online, uncomment the lines that begin with `#>`.
tools:
  - python: report.py
#>  - web: {search: "${SEARXNG_URL}"}

authority:
  save_report:
    - {when: not any(len(it.findings) > 0 for it in args.sections), level: deny, why: No source answers this.}
    - {level: act}
#>  search_web: analyse
#>  read_feed: analyse
#>  read_page: [{when: seen(args.url), level: analyse, vouch: true}]    # only what a search gave

#>allow: {search: ["*"], url: [export.arxiv.org/api/query]}

workflow: flow.py:research

limits: {steps: 60, seconds: 15m}
