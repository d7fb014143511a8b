name: Client toolchains
description: Installs the toolchains of the Python, Node.js and Java clients in the tests.

runs:
  using: composite
  steps:
    - uses: actions/setup-python@v7
      with:
        python-version: "3.15"
    - uses: actions/setup-node@v7
      with:
        node-version: "26"
    - uses: actions/setup-java@v6
      with:
        distribution: temurin
        java-version: "25"
    - uses: stCarolas/setup-maven@v5
      with:
        maven-version: 3.10.3
