name: Test and rerun

on:
  pull_request:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make test

  rerun:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # `rnnlab compare` reads an earlier revision
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Restore the DVC cache
        uses: actions/cache@v5
        with:
          path: |
            .dvc/cache
            ~/.cache/rnnlab
          key: dvc-${{ hashFiles('requirements.txt') }}-${{ hashFiles('params.yaml', 'dvc.yaml', 'pipeline/**/*.py') }}
          restore-keys: dvc-${{ hashFiles('requirements.txt') }}-
      - run: make repro
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: report
          path: reports
      - name: Compare with the base revision
        env:
          BASE: ${{ github.event.pull_request.base.sha || github.event.before }}
        run: |
          git cat-file -e "${BASE:-HEAD}^{commit}" 2>/dev/null || BASE=HEAD
          # 3: the validation rows or the metric have changed, and the summary says so.
          .venv/bin/rnnlab compare "${BASE:-HEAD}" >> "$GITHUB_STEP_SUMMARY" || test $? -eq 3
