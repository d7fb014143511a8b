# For `kubegale explore search.yaml --target operator` and `kubegale sweep search.yaml --over greetings=20,40,80`.
# `--set bug=ready-first` gives the first something to find, and `--set bug=list-all` the second.
version: 1
name: greetings
params:
  greetings: 1
  bug: none
  program: ../../target/release/example-operator
processes:
  operator: {command: ["${{ program }}"], env: {BUG: "${{ bug }}"}}
phases:
  - name: install
    steps:
      - apply: {files: [crd.yaml]}
      - start: operator
  - name: create
    steps:
      - apply: {files: [greeting.yaml], copies: "${{ greetings }}", rate: 40/s, until: Ready, within: 60s}
expect:
  - errorLogs.count == 0
