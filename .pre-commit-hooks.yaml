- id: chronoc-check
  name: chronoc check
  description: Prove that the chronicles can occur and agree with one another.
  language: python
  entry: chronoc check --brief
  # A change to one file can clash with any other, so the whole set is checked, not the changed files.
  args: [specs]
  pass_filenames: false
  files: \.(ya?ml|crs)$
