repo:
  namespace: jitter
