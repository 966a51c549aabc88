name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  nox:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - {python: "3.11", sessions: tests}
          - {python: "3.13", sessions: tests}
          - {python: "3.11", sessions: oldest}
          - {python: "3.13", sessions: lint docs package}
    steps:
      - uses: actions/checkout@v4
        with: {fetch-depth: 0}
      - uses: actions/setup-python@v5
        with: {python-version: "${{ matrix.python }}"}
      - if: matrix.sessions == 'tests'
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq --no-install-recommends texlive-latex-base texlive-latex-recommended
      - run: pip install "nox[uv]"
      - run: nox -s ${{ matrix.sessions }}
