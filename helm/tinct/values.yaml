# docs/operations.md has examples of these values.

# Defaults for every service. A service overrides them, and its canary overrides the service.
defaults:
  image:
    repository: tinct
    tag: "" # the chart's appVersion
    digest: "" # sha256:..., which takes precedence over the tag; an override that sets a tag or repository drops it
    pullPolicy: IfNotPresent
  replicas: 1 # ignored if autoscaling is enabled
  resources: {} # a service's thread count follows its CPU limit
  env: {} # any setting of docs/serving.md, such as TINCT_QUEUE: 64; a map, such as {secretKeyRef: ...}, is a valueFrom
  envFrom: [] # ConfigMaps and Secrets; `env` and the chart's own settings take precedence
  volume: {} # any volume source, such as {persistentVolumeClaim: {claimName: looks}}; mounted read-only at /data
  initContainers: [] # each gets a writable /data and /tmp, and by default the service's image, resources and securityContext
  extraVolumes: []
  extraVolumeMounts: []

  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: [] # if empty, replicas prefer different nodes
  priorityClassName: ""
  podAnnotations: {}
  podLabels: {}
  dnsConfig: {}

  deploymentAnnotations: {}
  rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  minReadySeconds: 0
  revisionHistoryLimit: 10

  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 10
    metric: cpu # usage relative to the CPU request; or utilisation (workers or pixel budget), which needs a metrics adapter
    targetPercent: 70
    behavior: {} # the HorizontalPodAutoscaler's, such as {scaleDown: {stabilizationWindowSeconds: 600}}
  disruptionBudget:
    enabled: true
    maxUnavailable: 1
  probes:
    startupSeconds: 180 # timeout of the startup probe
    periodSeconds: 10
    timeoutSeconds: 5
    failureThreshold: 3

  # After SIGTERM a pod keeps serving until its clients have resolved the other pods. Clients resolve every 5 s, and
  # many clusters cache DNS responses for 30 s.
  shutdownDelaySeconds: 40
  drainSeconds: 60 # timeout for in-flight calls, after the shutdown delay

gateway:
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {cpu: "1", memory: 4Gi}
  service:
    type: ClusterIP
    port: 50051
    appProtocol: "" # if empty, grpc, or tls when TLS is enabled
    annotations: {}
    loadBalancerClass: ""
    loadBalancerSourceRanges: []
    externalTrafficPolicy: ""
  canary:
    enabled: false
    replicas: 1 # its fraction of the calls equals its fraction of the gateway pods

feature:
  encoder: "" # an ONNX image encoder in the volume; if empty, ResNet-18
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {cpu: "2", memory: 4Gi}
  canary:
    enabled: false
    replicas: 1
    weight: 10 # percent of calls

selector:
  catalogs: [] # files in the volume, one for each encoder, the first being the default; if empty, the built-in one
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {cpu: "1", memory: 1Gi}
  canary:
    enabled: false
    replicas: 1
    weight: 10

transfer:
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {cpu: "2", memory: 4Gi}
  canary:
    enabled: false
    replicas: 1
    weight: 10

portrait:
  collections: "" # a directory of collection files in the volume ("." for its root); if empty, the image's "studio"
  resources:
    requests: {cpu: 500m, memory: 1536Mi}
    limits: {cpu: "2", memory: 5Gi}
  canary:
    enabled: false
    replicas: 1
    weight: 10

fullnameOverride: ""
clusterDomain: cluster.local
commonLabels: {} # for every resource and server pod
imagePullSecrets: []
serviceAccount: # of every pod
  create: false
  name: "" # if empty, the release's full name when it is created, and otherwise the namespace's default
  annotations: {} # such as a workload identity's role
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  seccompProfile: {type: RuntimeDefault}

tls:
  secretName: "" # a Secret with tls.crt, tls.key and ca.crt; enables TLS on every hop, and mutual TLS for the backends
  serverName: "" # a name in that certificate; if empty, the name of the gateway's Service
  requireClientCertificates: true # also for the gateway's clients

networkPolicy:
  enabled: true
  gatewayFrom: [] # the peers that may call the gateway; if empty, all peers
  metricsFrom: # the peers that may scrape; if empty, all peers
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}

monitoring:
  serviceMonitor: # needs the Prometheus operator
    enabled: false
    interval: 15s
    labels: {}
  rules: # files/alerts.yaml as a PrometheusRule; needs the operator too
    enabled: false
    labels: {}
  dashboard: # files/dashboard.json as a ConfigMap, for Grafana's sidecar
    enabled: false
    labels: {grafana_dashboard: "1"}

# Runs feature's encoder. values-gpu.yaml enables it.
triton:
  enabled: false
  image:
    repository: nvcr.io/nvidia/tritonserver
    tag: 26.12-py3
    pullPolicy: IfNotPresent
  replicas: 1
  instances: 2 # model instances on each GPU
  maxBatchSize: 64 # each instance runs every size up to this one before the pod is ready
  shutdownDelaySeconds: 40 # as in `defaults`
  runtimeClassName: ""
  resources: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

# Scans a photo library in shards with feature's image, encoder and env, then builds a catalog.
catalogJob:
  enabled: false
  volume: {} # shared by all shards, so ReadWriteMany; the paths below are in it
  photosVolume: {} # if set, `photos` is in this one, which is mounted read-only
  photos: photos
  styles: styles
  scans: scans
  output: catalogs/tinct.catalog
  buildArguments: [] # further options of `tinct catalog build`
  shards: 4
  parallelism: 4
  scanResources:
    requests: {cpu: "2", memory: 1Gi}
    limits: {cpu: "2", memory: 4Gi}
  buildResources:
    requests: {cpu: "1", memory: 4Gi}
    limits: {cpu: "4", memory: 6Gi}
  nodeSelector: {}
  tolerations: []
  affinity: {}
