name: Nightly

on:
  schedule:
    - cron: 23 3 * * *
  workflow_dispatch:

permissions:
  contents: read

concurrency: nightly

jobs:
  bench-nightly:
    name: bench-nightly
    runs-on: ubuntu-24.04
    timeout-minutes: 360
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: ./.github/actions/nox
      - id: baseline
        run: |
          revision=$(nox -s baseline)
          echo "revision=$revision" >> "$GITHUB_OUTPUT"
      - run: nox -s bench-nightly -- --markdown "$GITHUB_STEP_SUMMARY" --json > "$RUNNER_TEMP/benchmarks.json"
        env:
          BENCH_BASE: ${{ steps.baseline.outputs.revision }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: benchmarks-${{ github.run_attempt }}
          path: ${{ runner.temp }}/benchmarks.json

  # The Pages workflow plots this history.
  bench-history:
    name: bench-history
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/nox
      - uses: actions/cache@v5
        with:
          path: .benchmarks/history.jsonl
          key: bench-history-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: bench-history-
      - run: nox -s bench-history

  # A new git or Python can break the tool with no change here.
  newest:
    name: ${{ matrix.session }}
    strategy:
      fail-fast: false
      matrix:
        session: [tests-newest-git, tests-newest-python]
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/nox
      # Without conda the session would skip, and the job would pass.
      - run: conda --version && nox -s "$SESSION"
        env:
          SESSION: ${{ matrix.session }}

  session:
    name: ${{ matrix.session }}
    strategy:
      fail-fast: false
      matrix:
        session: [api, learning, openapi, peers]
    runs-on: ubuntu-24.04
    timeout-minutes: 330
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: ./.github/actions/nox
      - run: nox -s "$SESSION"
        env:
          SESSION: ${{ matrix.session }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: ${{ matrix.session }}-${{ github.run_attempt }}
          path: build/${{ matrix.session }}/
          if-no-files-found: ignore
