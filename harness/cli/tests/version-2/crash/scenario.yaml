version: 1
name: crash
processes:
  operator: {command: [sh, -c, 'sleep 1; echo "panic: index out of range"; exit 2']}
phases:
  - {name: idle, steps: [sleep: 20s]}
expect:
  - errorLogs.count == 0
