name: Release
run-name: ${{ inputs.dry-run && 'Dry run of' || 'Release' }} ${{ inputs.version }}

on:
  workflow_dispatch:
    inputs:
      version:
        description: The version, such as 0.6.1
        type: string
        required: true
      picks:
        description: Pull requests or commits to pick, separated by spaces
        type: string
      dry-run:
        description: Only plan and rehearse
        type: boolean
        default: true

permissions: {}

env:
  RELEASE: ${{ inputs.version }}
  PICKS: ${{ inputs.picks }}
  GIT_AUTHOR_NAME: github-actions[bot]
  GIT_AUTHOR_EMAIL: 41898282+github-actions[bot]@users.noreply.github.com
  GIT_COMMITTER_NAME: github-actions[bot]
  GIT_COMMITTER_EMAIL: 41898282+github-actions[bot]@users.noreply.github.com

jobs:
  dry-run:
    name: dry run
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: read # The history, and what the remote has of this release.
      pull-requests: read # Picks that only GitHub can identify.
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: true
      - uses: ./.github/actions/nox
      - run: nox -s ship -- "$RELEASE" --dry-run
        env:
          GH_TOKEN: ${{ github.token }}
          TWINE_REPOSITORY_URL: ${{ vars.REPOSITORY_URL }}
      - run: nox -s ship -- "$RELEASE" --rehearse
        env:
          GH_TOKEN: ${{ github.token }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: rehearsal-${{ github.run_attempt }}
          path: build/rehearsal/
          if-no-files-found: ignore

  ship:
    name: ship
    needs: dry-run
    if: ${{ !inputs.dry-run }}
    concurrency: release
    runs-on: ubuntu-24.04
    timeout-minutes: 330
    environment: release
    permissions:
      contents: write # The branch, the tag and the draft release.
      id-token: write # Trusted publishing.
      pull-requests: read # Picks that only GitHub can identify.
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          token: ${{ secrets.PUSH_TOKEN || github.token }}
          persist-credentials: true
      - uses: ./.github/actions/nox
      - run: nox -s ship -- "$RELEASE" --yes
        env:
          GH_TOKEN: ${{ github.token }}
          TWINE_REPOSITORY_URL: ${{ vars.REPOSITORY_URL }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: shipment-${{ github.run_attempt }}
          path: .git/rlrelease/ship/
          include-hidden-files: true
          if-no-files-found: ignore
