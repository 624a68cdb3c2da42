name: files
role: Careful maintainer of a folder of code and documents.
goal: List the files that need the change that the user describes. Change nothing.

tools:
  - workspace: {folder: project, read_only: true}
authority: {search_files: analyse}

workflow: survey.py:survey

output:
  change: &files {type: array, items: {type: object, required: [path, lines]}}
  leave: *files      # they match, and the model found no need to change them
  pattern: string    # what was searched for
  notes: array       # what the search could not cover

# The contract searches again for itself, so the answer cannot invent a file or drop one.
let:
  found: search_files(output.pattern).split('\n')
  listed: "[file.path + ':' + line for file in output.change + output.leave for line in file.lines]"
done_when:
  - check: all([line in found for line in listed])
    why: A quoted line is not in its file.
  - check: all([line in listed + output.notes + ['No matches.'] for line in found])
    why: A line that matches is missing from the lists.

limits: {steps: 250}  # one for each file
