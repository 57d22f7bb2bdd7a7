# Written by `rlrelease init --workflows`. Run that again after you add or rename a workflow.
#
# This job may write, so it checks out only the default branch and runs nothing from a pull request. It has no
# concurrency group, which would drop commands: jobs that run at once agree through git.
name: rlbot

on: # zizmor: ignore[dangerous-triggers]
  issue_comment:
    types: [created]
  pull_request_target:
    types: [opened, reopened, edited, synchronize, ready_for_review, converted_to_draft, labeled, unlabeled, closed]
@FOLLOWED@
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
      contains(github.event.comment.body, '@MENTION@') ||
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
      - id: app
        if: vars.RLBOT_CLIENT_ID != ''
        uses: actions/create-github-app-token@bcd2ba49218906704ab6c1aa796996da409d3eb1 # v3.2.0
        with:
          client-id: ${{ vars.RLBOT_CLIENT_ID }}
          private-key: ${{ secrets.RLBOT_PRIVATE_KEY }}
          permission-actions: write
          permission-checks: read
          permission-contents: write
          permission-issues: write
          permission-pull-requests: write
          permission-statuses: write
          permission-workflows: write
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          fetch-depth: 0
          token: ${{ steps.app.outputs.token || secrets.RLBOT_TOKEN || github.token }}
          persist-credentials: true # The bot fetches and pushes.
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.13"
      - run: python -I -m pip install --quiet -- "${SOURCE:?Set the variable RLRELEASE_SOURCE to git+URL@COMMIT}"
        env:
          SOURCE: @SOURCE@
      - run: rlrelease bot
        env:
          GH_TOKEN: ${{ steps.app.outputs.token || secrets.RLBOT_TOKEN || github.token }}
          RLRELEASE_BOT: ${{ steps.app.outputs.app-slug && format('{0}[bot]', steps.app.outputs.app-slug) || '' }}
