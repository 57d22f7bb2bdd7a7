name: Benchmarks

on:
  pull_request:
  merge_group:
  # If the job is required, viable/strict waits for it on the trunk too.
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: benchmarks-${{ github.event.pull_request.number || github.run_id }}
  cancel-in-progress: true

jobs:
  bench:
    name: bench
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: ./.github/actions/nox
      # The map of what each benchmark runs. An older one needs only bringing up to date.
      - uses: actions/cache/restore@v5
        with:
          path: ~/.cache/rlbench
          key: rlbench-map-${{ github.sha }}
          restore-keys: rlbench-map-
      - run: nox -s bench -- --markdown "$GITHUB_STEP_SUMMARY" --json > "$RUNNER_TEMP/benchmarks.json"
        env:
          # A pull request's HEAD is GitHub's trial merge, which differs from its first parent by that change alone.
          # A merge group may add several commits to its base.
          # The clone has no commit from before a push that created or rewrote the branch.
          BENCH_BASE: >-
            ${{ github.event.merge_group.base_sha ||
            github.event_name == 'push' && !github.event.created && !github.event.forced && github.event.before ||
            'HEAD^1' }}
      - uses: actions/cache/save@v5
        if: ${{ github.event_name == 'push' && !cancelled() }}
        with:
          path: ~/.cache/rlbench
          key: rlbench-map-${{ github.sha }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: benchmarks-${{ github.run_attempt }}
          path: ${{ runner.temp }}/benchmarks.json
