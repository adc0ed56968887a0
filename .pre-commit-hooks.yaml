# Both always run: any file can feed a ConfigMap, and pre-commit does not count a deleted file as a change.
- id: kubeply-check
  name: kubeply check
  description: Fails if the profiles have errors, or golden/ is not what they compile to.
  entry: kubeply check --tracked
  language: python
  pass_filenames: false
  always_run: true
- id: kubeply-build
  name: kubeply build
  description: Brings golden/ up to date, for you to add to the commit.
  entry: kubeply build --tracked
  language: python
  pass_filenames: false
  always_run: true
