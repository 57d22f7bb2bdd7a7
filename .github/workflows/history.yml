# The Comments workflow is started by `workflow_run`, which may read caches but not save them. This one saves for it.
name: Triage history

on:
  schedule:
    - cron: 41 * * * *
  workflow_dispatch:

permissions: {}

concurrency: triage-history

jobs:
  fetch:
    name: fetch the trunk's runs
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      actions: read # Runs, logs and reports.
      contents: read # The trunk's commits.
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: ./.github/actions/nox
      - uses: actions/cache@v5
        with:
          path: .git/rlrelease/triage.sqlite
          key: triage-${{ hashFiles('tools/release/triage/schema.py') }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: triage-${{ hashFiles('tools/release/triage/schema.py') }}-
      - run: nox -s triage-history
        env:
          GH_TOKEN: ${{ github.token }}
