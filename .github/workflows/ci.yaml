name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - uses: actions/cache@v4
        with:
          path: ~/.cache/belay
          key: tools-${{ hashFiles('Makefile', 'test/cluster/tools.go') }}
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0 # the test of a full disk mounts one
      - run: .ci/run
