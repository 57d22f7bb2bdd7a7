# A deployment replaces the whole site, so this is the only workflow that publishes. It checks out the default branch,
# and a pull request's preview is only downloaded and copied. The job that may write runs none of this repository's code.
name: Pages

on:
  workflow_run: # zizmor: ignore[dangerous-triggers]
    workflows: [CI, Benchmarks]
    types: [completed]
  # Closing a pull request starts no run, and its preview must go.
  schedule:
    - cron: 56 * * * *
  workflow_dispatch:

permissions: {}

concurrency: pages

jobs:
  gather:
    name: gather the site
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      actions: read # Runs, logs and artifacts.
      checks: read # Other apps' checks.
      contents: read # The commits, and the merge queue's record.
      pull-requests: read # Which are open.
      statuses: read # Other systems' results.
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: true # Triage fetches the pull requests' commits, to find their merge bases.
      - uses: ./.github/actions/nox
      - uses: actions/cache/restore@v5
        with:
          path: .git/rlrelease/triage.sqlite
          key: triage-${{ hashFiles('tools/release/triage/schema.py') }}-newest
          restore-keys: triage-${{ hashFiles('tools/release/triage/schema.py') }}-
      - uses: actions/cache/restore@v5
        with:
          path: .benchmarks/history.jsonl
          key: bench-history-newest
          restore-keys: bench-history-
      - run: nox -s triage-history pages
        env:
          GH_TOKEN: ${{ github.token }}
      - uses: actions/upload-pages-artifact@v4
        with:
          path: build/pages

  deploy:
    name: deploy
    needs: gather
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    permissions:
      id-token: write # To prove to Pages which workflow this is.
      pages: write # The deployment.
    steps:
      - id: deployment
        uses: actions/deploy-pages@v4
