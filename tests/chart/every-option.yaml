# Enables every optional resource of the chart.
defaults:
  image: {repository: registry.example/tinct, tag: "1.1"}
  env: {TINCT_PIXEL_BUDGET: 150000000}
  envFrom: [{configMapRef: {name: settings}}]
  volume: {persistentVolumeClaim: {claimName: looks}}
  nodeSelector: {pool: photos}
  tolerations: [{key: spot, operator: Exists}]
  priorityClassName: important
  podAnnotations: {example.com/team: photos}
  podLabels: {team: photos}
  dnsConfig: {options: [{name: ndots, value: "2"}]}
  deploymentAnnotations: {example.com/owner: photos}
  rollingUpdate: {maxSurge: 1}
  minReadySeconds: 5
  autoscaling: {enabled: true, behavior: {scaleDown: {stabilizationWindowSeconds: 600}}}
gateway:
  service:
    type: LoadBalancer
    port: 443
    annotations: {example.com/internal: "true"}
    loadBalancerClass: example.com/internal
    loadBalancerSourceRanges: [10.0.0.0/8]
    externalTrafficPolicy: Local
  canary: {enabled: true, image: {tag: "1.2"}}
feature:
  encoder: first.onnx
  canary: {enabled: true, encoder: second.onnx, volume: {persistentVolumeClaim: {claimName: encoders}}}
selector:
  catalogs: [first.catalog, second.catalog]
  disruptionBudget: {maxUnavailable: 25%}
  canary: {enabled: true, volume: {configMap: {name: catalogs}}}
transfer:
  autoscaling: {metric: utilisation}
  affinity:
    nodeAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - {weight: 1, preference: {matchExpressions: [{key: fast, operator: Exists}]}}
  topologySpreadConstraints:
    - topologyKey: topology.kubernetes.io/zone
      maxSkew: 1
      whenUnsatisfiable: DoNotSchedule
      labelSelector: {matchLabels: {app.kubernetes.io/component: transfer}}
  canary: {enabled: true, weight: 0.5}
portrait:
  collections: .
  image: {digest: "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}
  initContainers: [{name: fetch, image: registry.example/fetch, volumeMounts: [{name: keys, mountPath: /keys}]}]
  extraVolumes: [{name: keys, secret: {secretName: keys}}]
  extraVolumeMounts: [{name: keys, mountPath: /keys, readOnly: true}]
  canary: {enabled: true, env: {TINCT_LANDMARKS: mediapipe}}
commonLabels: {cost-centre: photos}
serviceAccount: {create: true, annotations: {example.com/role: reader}}
imagePullSecrets: [{name: registry}]
tls: {secretName: certificates, serverName: tinct.example, requireClientCertificates: false}
networkPolicy:
  gatewayFrom: [{namespaceSelector: {matchLabels: {team: uploads}}}]
monitoring:
  serviceMonitor: {enabled: true, labels: {release: prometheus}}
  rules: {enabled: true}
  dashboard: {enabled: true}
triton: {runtimeClassName: nvidia}
catalogJob:
  enabled: true
  volume: {persistentVolumeClaim: {claimName: work}}
  photosVolume: {persistentVolumeClaim: {claimName: library}}
  buildArguments: [--clusters, 1000]
