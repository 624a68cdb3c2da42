name: translator
role: Translator for Lampwick, a web shop.
goal: 'Translate a file or a text. A request is a language, a colon, and the file or text, as in "Russian: guide.md".'

tools:
  - python: desk.py
workflow: stages.py:translate

let:
  broken: check_file(args.file, args.language, args.translations)

# The rules are judged again after an approval, so they hold for the editor's changes too.
authority:
  read_file: analyse
  read_glossary: analyse
  look_up: analyse
  save:
    - {when: len(broken) > 0, level: deny, why: "{' '.join(broken)}"}
    - {level: propose, by: editor, why: What you approve is saved and remembered.}

limits: {steps: 3000, tokens: 3000000, seconds: 2h, parallel: 4} # a passage takes 3 to 5 steps
