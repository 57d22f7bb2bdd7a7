# The workflow that `rlrelease init --workflows` writes, except that it runs this repository's own rlrelease.
#
# This job may write, so it checks out only the default branch and runs nothing from a pull request. It has no
# concurrency group, which would drop commands: jobs that run at once agree through git.
name: rlbot

on: # zizmor: ignore[dangerous-triggers]
  issue_comment:
    types: [created]
  pull_request_target:
    types: [opened, reopened, edited, synchronize, ready_for_review, converted_to_draft, labeled, unlabeled, closed]
  workflow_run:
    workflows: [CI, Benchmarks]
    types: [completed]
  check_suite:
    types: [completed]
  status:
  issues:
    types: [closed, unlabeled]
  schedule:
    - cron: 17,47 * * * *
  workflow_dispatch:

permissions: {}

jobs:
  bot:
    name: handle the event
    if: >-
      github.event.state != 'pending' &&
      (github.event_name != 'issue_comment' ||
      contains(github.event.comment.body, '@rlbot') ||
      contains(github.event.comment.body, 'hereby sign') ||
      contains(github.event.comment.body, 'recheck'))
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      actions: write # Rerunning jobs, and starting the queue's.
      checks: read # Other apps' checks.
      contents: write # Merges, reverts, rebases and backports.
      issues: write # Labels and the release tracker.
      pull-requests: write # Replies and backports.
      statuses: write # The agreement, the sign-off and the linked issue.
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          token: ${{ secrets.RLBOT_TOKEN || github.token }}
          persist-credentials: true # The bot fetches and pushes.
      - uses: ./.github/actions/nox
      - run: nox -s bot
        env:
          GH_TOKEN: ${{ secrets.RLBOT_TOKEN || github.token }}
