name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        command: [make test, make ros-test ROS=kilted]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - run: ${{ matrix.command }}
        env:
          # The runner has no GPU, and too little disk for CUDA's libraries.
          PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
