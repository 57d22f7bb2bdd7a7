# A fork's own runs cannot write, so the comments are made here. These jobs check out the default branch and run
# nothing else: what a pull request's run left behind is only read, and GitHub says which pull request that was.
name: Comments

on:
  workflow_run: # zizmor: ignore[dangerous-triggers]
    workflows: [CI, Benchmarks]
    types: [requested, completed]

permissions: {}

jobs:
  triage:
    name: triage comment
    if: github.event.workflow_run.event == 'pull_request'
    concurrency: triage-${{ github.event.workflow_run.head_repository.id }}-${{ github.event.workflow_run.head_sha }}
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      actions: read # Runs, logs and reports.
      checks: read # Other apps' checks.
      contents: read # The trunk's commits.
      pull-requests: write # The comment.
      statuses: read # Other systems' results.
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: true # Triage fetches the pull request's commits, to find their merge base.
      - uses: ./.github/actions/nox
      # history.yml saves it, since a run that `workflow_run` starts may only read caches.
      - uses: actions/cache/restore@v5
        with:
          path: .git/rlrelease/triage.sqlite
          key: triage-${{ hashFiles('tools/release/triage/schema.py') }}-newest
          restore-keys: triage-${{ hashFiles('tools/release/triage/schema.py') }}-
      - run: nox -s comment-triage -- "$RUN"
        env:
          GH_TOKEN: ${{ github.token }}
          RUN: ${{ github.event.workflow_run.id }}

  benchmarks:
    name: benchmarks comment
    if: >-
      github.event.workflow_run.event == 'pull_request' &&
      github.event.workflow_run.name == 'Benchmarks' &&
      github.event.action == 'completed' &&
      github.event.workflow_run.conclusion != 'action_required'
    concurrency: results-${{ github.event.workflow_run.head_repository.id }}-${{ github.event.workflow_run.head_sha }}
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      actions: read # The run and its result.
      contents: read # The checkout.
      pull-requests: write # The comment.
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/nox
      - uses: actions/download-artifact@v8
        continue-on-error: true # With no result, the comment says that the comparison did not finish.
        with:
          name: benchmarks-${{ github.event.workflow_run.run_attempt }}
          path: ${{ runner.temp }}/untrusted
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - run: nox -s comment-bench -- "$RUN" "$RUNNER_TEMP/untrusted/benchmarks.json"
        env:
          GH_TOKEN: ${{ github.token }}
          RUN: ${{ github.event.workflow_run.id }}
