# docs/guides/kubernetes.md says how to install, upgrade, back up and restore.

# 1, 3 or 5 nodes. Changing this later takes the steps in the guide.
replicas: 3
# The chart refuses to lower replicas unless this is set, since the members must leave the cluster first.
allowShrink: false
# Stop the brokers and keep their pods, for commands that need a stopped data directory, such as restore.
maintenance: false

# No image is published. Build the Dockerfile, and name your copy here.
image:
  repository: leveret
  tag: "" # the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The first administrator of new volumes. Commands that you run in a pod sign in as this user.
admin:
  user: admin
  # A Secret of yours. Without one, the chart generates a password and keeps it.
  existingSecret: ""
  key: password

# What the nodes of a cluster know each other by.
clusterSecret:
  # A Secret of yours, of at least 16 characters. Without one, the chart generates a secret and keeps it.
  existingSecret: ""
  key: secret

tls:
  # A Secret with tls.crt and tls.key. It moves the clients' ports to 5671, 8887 and 15671.
  existingSecret: ""
  # Serve the plain ports 5672, 8888 and 15672 as well.
  keepPlain: false

# RabbitMQ's stream protocol, on port 5552, or 5551 with TLS.
stream:
  enabled: false
  # The HOST:PORT that its clients are told to connect to. The default is the Service, so set it for clients outside Kubernetes.
  advertise: ""

# MQTT, on port 1883, or 8883 with TLS, and over WebSocket on the HTTP port.
mqtt:
  enabled: false

# STOMP, on port 61613, or 61614 with TLS, and over WebSocket on the HTTP port.
stomp:
  enabled: false

# Settings of `leveret serve`, by the names of their flags. They go into a ConfigMap.
#   max-message-size: 64MiB
settings: {}

# Settings whose value is a file, each with the key of a Secret or a ConfigMap that holds it.
#   tls-client-ca: {configMap: client-authorities, key: ca.crt}
settingFiles: {}

# The text of a definitions file to import at each start: --set-file definitions=FILE. It goes into a Secret.
definitions: ""

# More variables for the broker, as in a container's env.
extraEnv: []

# Each node's volume. Kubernetes refuses to change these in an installed release.
persistence:
  size: 10Gi
  storageClass: "" # the default class

# The broker takes the memory limit as its own, and blocks publishers well before it.
resources:
  requests:
    cpu: 500m
    memory: 1Gi
  limits:
    memory: 1Gi

# The Service for clients.
service:
  type: ClusterIP
  annotations: {}
  externalTrafficPolicy: ""
  loadBalancerSourceRanges: []

# These two need the Prometheus operator.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  # The text of a rule file: --set-file prometheusRule.rules=packaging/monitoring/alerts.yml
  rules: ""
  labels: {}

# The probes' timing. The chart sets their paths and port.
startupProbe: # a single node opens its ports only after it has read its data, so allow half an hour
  periodSeconds: 5
  timeoutSeconds: 5
  failureThreshold: 360
livenessProbe:
  periodSeconds: 10
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe: # outlasts an election, which would otherwise take every pod out of the Service
  periodSeconds: 5
  timeoutSeconds: 5
  failureThreshold: 3

terminationGracePeriodSeconds: 60
# The pause between a cluster's pods in an upgrade. The others find a new pod only once cached DNS answers expire.
minReadySeconds: 30
# Lets a drain evict one of a cluster's pods at a time.
podDisruptionBudget:
  enabled: true

# Whether a cluster's pods must be on different machines: required or preferred.
antiAffinity: required
# Replaces the chart's rule above, if it has podAntiAffinity.
affinity: {}
# Replaces the chart's preference for different zones.
topologySpreadConstraints: []
nodeSelector: {}
tolerations: []
priorityClassName: ""
serviceAccountName: ""
podAnnotations: {}
podLabels: {}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  # Otherwise each start would open every data file to the group.
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault
securityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities:
    drop: [ALL]

# Names the objects. By default it is the release's name, with -leveret after it unless it has that word.
fullnameOverride: ""
clusterDomain: cluster.local
