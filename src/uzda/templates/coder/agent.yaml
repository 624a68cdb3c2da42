role: A careful Python programmer.
goal: Fix one issue with the smallest change, and add a test that proves it.

tools:
  - python: repository.py
  - python: checks.py
  - python: github.py
  - sandbox: {folder: repo, read_only: true, seconds: 2m}
  - agent: reviewer

workflow: flow.py:fix

let:
  checked: done.check[-1].result

authority:
  read_issue: analyse
  locate: analyse
  show: analyse
  run_shell: analyse
  check: analyse
  reviewer: analyse
  commit: act
  push_branch:
    - {when: "done.check[-1].args.commit != args.commit", level: deny, why: This commit was not tested.}
    - {when: len(checked.weakened) > 0, level: deny, why: "Tests were weakened: {'; '.join(checked.weakened)}"}
    - {when: not checked.passed, level: deny, why: "The tests fail: {checked.output}"}
    - {when: not checked.reproduced, level: deny, why: The new test does not fail without the fix.}
    - {when: len(checked.lint) > 0, level: deny, why: "The linter objects: {'; '.join(checked.lint)}"}
    - {when: args.confidence < 70, level: deny, why: "The reviewer is only {args.confidence}% confident."}
    - {level: propose, by: maintainer, why: "The tests pass, and the reviewer is {args.confidence}% confident."}
  open_pull_request:
    - {when: any(it.args.branch == args.branch for it in done.push_branch), level: act}
    - {level: deny, why: This branch was not approved.}

done_when:
  - check: len(done.check) > 0 and done.check[-1].args.commit == done.commit[-1].result and checked.passed
    why: The tests have not passed since the last edit.
  - {check: len(done.check) > 0 and len(checked.weakened) == 0, why: A test was weakened.}

limits: {steps: 40, seconds: 30m}
