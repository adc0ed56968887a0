# Checks a pull request, and keeps one comment on it that says what it changes.
# To use it in your own repository, copy it and set the two values under `env`.
name: Review

on: pull_request

env:
  # What pip installs. Elsewhere, pin it: git+https://HOST/OWNER/kubeply@COMMIT
  KUBEPLY_SOURCE: .
  # The folder that holds profiles/.
  KUBEPLY_PROJECT: .

permissions: {}

concurrency:
  group: kubeply-review-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  # This job reads the pull request's files, so it holds no token that can write.
  review:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v4
        with:
          # HEAD is the pull request merged into its base branch, whose tip is HEAD^1.
          fetch-depth: 2
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13" # these builds are optimised
      # A pull request can write its own cache. Give `--no-cache` to a check that must not trust it.
      - uses: actions/cache@v4
        with:
          path: ~/.cache/kubeply
          key: kubeply-${{ github.sha }}
          restore-keys: kubeply-
      - name: Install kubeply
        run: python -m pip install "$KUBEPLY_SOURCE"
      - name: Describe the change
        run: |
          review="$RUNNER_TEMP/review.md"
          if ! kubeply diff -C "$KUBEPLY_PROJECT" --against 'HEAD^1' --format markdown > "$review"; then
            echo '### kubeply: no review, because of errors. See the log of the Review workflow.' > "$review"
            status=1
          fi
          cat "$review" >> "$GITHUB_STEP_SUMMARY"
          exit "${status:-0}"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: kubeply-review
          path: ${{ runner.temp }}/review.md
          overwrite: true
          retention-days: 1
      - name: Check
        if: ${{ !cancelled() }}
        run: kubeply check -C "$KUBEPLY_PROJECT" --diagnostics github

  # This job can write, so it runs nothing from the pull request. A fork gets no such token: see its job summary.
  comment:
    needs: review
    if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      pull-requests: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: kubeply-review
      - name: Post the review
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
          MARKER: <!-- kubeply review -->
        run: |
          issues="repos/$GITHUB_REPOSITORY/issues"
          { echo "$MARKER"; cat review.md; } > comment.md
          ours='.[] | select(.user.login == "github-actions[bot]" and (.body | startswith(env.MARKER))) | .id'
          ids=$(gh api --paginate "$issues/$NUMBER/comments" --jq "$ours")
          if [ -n "$ids" ]; then
            gh api --silent --method PATCH "$issues/comments/${ids%%$'\n'*}" --field body=@comment.md
          elif ! grep -q '^### kubeply: No changes' review.md; then
            gh api --silent --method POST "$issues/$NUMBER/comments" --field body=@comment.md
          fi
