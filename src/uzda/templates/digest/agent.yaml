name: digest
role: Editor's assistant of a small news channel.
goal: Draft this week's digest from the feeds, and publish it once the editor agrees.

triggers:
  weekly: {cron: 0 9 * * mon, zone: UTC, text: Draft this week's digest.}

telegram:
  publish: ["@example_digest"]

tools:
  - web:
  - python: feeds.py
  - python: archive.py

authority:
  list_feeds: analyse
  read_saved_feed: analyse
  read_feed:
    - {when: args.url in list_feeds(), level: analyse, vouch: [url]}
  covered: analyse
  publish:
    # This is judged again after the approval, so a draft that another has overtaken does not go out.
    - {when: len(covered(args.text)) > 0, level: deny, why: It repeats a story that has been published.}
    - {level: propose, by: editor, why: Every post needs the editor.}
  record: act

budgets:
  - {tool: publish, max: 1, period: 3d}  # holds even if two drafts are approved in the same instant
limits: {wait: 3d}

graph:
  draft:
    workflow: drafting.py:draft
    next:
      - {when: state.draft.post != '', to: publish}
      - {to: quiet}
  publish:
    tool: publish
    args: {chat: "'@example_digest'", text: state.draft.post}
    on_error: unpublished
    next:
      - {when: len(done.publish) == 0, to: dry_run}
      - {to: record}
  record:
    tool: record
    args: {post: "done.publish[-1].args.text"}  # as the editor left it
    next: published
  published: {say: "{done.publish[-1].args.text}\n\nThis was published. {state.draft.trouble}"}
  unpublished: {say: "The digest is not confirmed as published. {state.publish.error} {state.draft.trouble}"}
  dry_run: {say: "{state.draft.post}\n\nThis was a dry run. {state.draft.trouble}"}
  quiet: {say: "There is nothing new. {state.draft.trouble}"}
