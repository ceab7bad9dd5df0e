name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    container:
      image: debian:bookworm
      # TSan needs to turn address randomisation off, which Docker's default profile forbids.
      options: --init --security-opt seccomp=unconfined
    steps:
      - name: Install what the checkout and the scripts need
        run: |
          apt-get update
          apt-get install -y --no-install-recommends ca-certificates git python3
      - uses: actions/checkout@v4
      - name: Run the checks
        run: |
          git config --global --add safe.directory '*' # the checkout belongs to another user
          .ci/run
