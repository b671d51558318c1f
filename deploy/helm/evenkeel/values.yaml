replicas: 2

image:
  # No image is published. Build one from the Dockerfile, and name it here.
  repository: evenkeel
  # The default is the chart's appVersion.
  tag: ""

# An existing Secret with the keys `store` (the store's URL) and `token`. It is mounted at /run/secrets/evenkeel, so
# the URL can name its other keys, as in `sslrootcert=/run/secrets/evenkeel/ca.pem`.
secret: ""
# Whether that Secret also has `read-token`.
readToken: false
# An existing TLS Secret, to serve HTTPS.
tlsSecret: ""

namespace: default
lease: 15s
retention: 24h
extraArgs: []

# Listen on IPv6 as well as IPv4. The nodes' kernels must have it.
ipv6: false
# How long a pod that is being removed goes on serving, while Services and load balancers learn of it.
stopDelaySeconds: 5

# A PodMonitor for the Prometheus Operator, which scrapes with the read token. It needs `readToken`.
podMonitor:
  enabled: false
  # Those that your Prometheus selects monitors by.
  labels: {}
  # With `tlsSecret`: the authority and the `serverName` to check, since pods are scraped by address.
  tlsConfig: {}

podAnnotations: {}
resources:
  requests: { cpu: 50m, memory: 128Mi }
