version: 1
limits:
  - x.size > 0
like:
  x: uniform:-5:5
