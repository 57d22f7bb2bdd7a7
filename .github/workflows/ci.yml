name: CI

on:
  # No filter, since a stacked pull request goes to a gh/*/base branch.
  pull_request:
  merge_group:
  push:
    branches: [main, release/**]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  # Each pushed commit keeps its run, which is triage's evidence.
  group: ci-${{ github.event.pull_request.number || github.run_id }}
  cancel-in-progress: true

jobs:
  lint:
    name: lint
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/nox
      # For the session to build actionlint with, on a runner that has no conda.
      - uses: actions/setup-go@v6
        with:
          go-version: stable
          cache: false
      - run: nox -s lint

  # Triage gives a report to the job whose name is most like the artifact's, so each artifact repeats its job's name.
  all-tests:
    name: all tests
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/nox
      - run: nox -s tests -- --junitxml=build/junit/tests.xml
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: junit-all-tests-${{ github.run_attempt }}
          path: build/junit/

  lower-bounds:
    name: lower bounds
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/nox
      # Without conda the session would skip, and the job would pass.
      - run: conda --version && nox -s tests-lower-bounds -- tests/release --junitxml=build/junit/tests.xml
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: junit-lower-bounds-${{ github.run_attempt }}
          path: build/junit/

  rehearse:
    name: rehearse
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/nox
      - run: nox -s rehearse

  # The Pages workflow publishes this artifact as the pull request's preview.
  docs:
    name: docs
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/nox
      - run: nox -s docs
      - uses: actions/upload-artifact@v7
        with:
          name: manual-${{ github.run_attempt }}
          path: build/manual/

  browser:
    name: browser
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/nox
      - run: nox -s tests-browser -- --junitxml=build/junit/tests.xml
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: junit-browser-${{ github.run_attempt }}
          path: build/junit/

  matrices:
    name: matrices
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    outputs:
      cpu: ${{ steps.list.outputs.cpu }}
      gpu: ${{ steps.list.outputs.gpu }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/nox
      - id: list
        run: |
          cpu=$(nox --list --json -s tests-cpu)
          gpu=$(nox --list --json -s tests-gpu)
          printf 'cpu=%s\ngpu=%s\n' "$cpu" "$gpu" >> "$GITHUB_OUTPUT"

  tests-cpu:
    name: tests-cpu (${{ matrix.cell.python }}, ${{ matrix.cell.call_spec.torch }})
    needs: matrices
    strategy:
      fail-fast: false
      matrix:
        cell: ${{ fromJSON(needs.matrices.outputs.cpu) }}
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/nox
        with:
          python: ${{ matrix.cell.python }}
      - run: nox -s "$SESSION"
        env:
          SESSION: ${{ matrix.cell.session }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: junit-tests-cpu-${{ matrix.cell.python }}-${{ matrix.cell.call_spec.torch }}-${{ github.run_attempt }}
          path: build/junit/

  tests-gpu:
    name: tests-gpu (${{ matrix.cell.call_spec.torch }}, ${{ matrix.cell.call_spec.cuda }})
    needs: matrices
    # With no runner named, the job shows as skipped and waits for nothing. It is skipped for forks too.
    if: >-
      vars.GPU_RUNNER != '' &&
      (github.event_name != 'pull_request' || github.event.pull_request.head.repo.full_name == github.repository)
    strategy:
      fail-fast: false
      matrix:
        cell: ${{ fromJSON(needs.matrices.outputs.gpu) }}
    runs-on: ${{ vars.GPU_RUNNER }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/nox
      - run: nox -s "$SESSION" -- --require-gpu
        env:
          SESSION: ${{ matrix.cell.session }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: junit-tests-gpu-${{ matrix.cell.call_spec.torch }}-${{ matrix.cell.call_spec.cuda }}-${{ github.run_attempt }}
          path: build/junit/
