name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - name: Fetch the speed baseline, which no branch may hold after a squash
        run: git cat-file -e "$(cat .ci/baseline)^{commit}" || git fetch --no-tags origin "$(cat .ci/baseline)"
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - run: .ci/run --require-verdict
      - name: Show the speed report
        if: ${{ !cancelled() && hashFiles('runs/regress/regress.md') != '' }}
        run: cat runs/regress/regress.md >> "$GITHUB_STEP_SUMMARY"
