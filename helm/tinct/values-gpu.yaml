# Moves the encoder to Triton on GPU nodes. The cluster needs NVIDIA's device plugin.
# The feature service then only decodes photos, and runs on CPU nodes.
triton:
  enabled: true
  resources:
    requests: {cpu: "1", memory: 4Gi}
    limits: {memory: 8Gi, nvidia.com/gpu: 1}
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
