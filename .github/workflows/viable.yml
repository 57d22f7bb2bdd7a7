name: Viable

on:
  # This checks out the default branch and takes nothing from the run that set it off.
  workflow_run: # zizmor: ignore[dangerous-triggers]
    workflows: [CI, Benchmarks]
    types: [completed]
    branches: [main]

permissions: {}

jobs:
  viable:
    name: advance viable/strict
    # A fork's branch can be called main too.
    if: github.event.workflow_run.event != 'pull_request'
    concurrency: viable
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    environment: viable
    permissions:
      actions: read # The trunk's runs.
      checks: read # Other apps' checks.
      contents: write # The branch.
      statuses: read # Other systems' results.
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          token: ${{ secrets.PUSH_TOKEN || github.token }}
          persist-credentials: true
      - uses: ./.github/actions/nox
      - run: nox -s viable
        env:
          GH_TOKEN: ${{ github.token }}
