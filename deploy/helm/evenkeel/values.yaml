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

podAnnotations: {}
resources:
  requests: { cpu: 50m, memory: 128Mi }
