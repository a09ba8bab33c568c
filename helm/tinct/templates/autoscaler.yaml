{{- range include "tinct.workloads" . | fromJson }}
{{- if .autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "tinct.metadata" (set . "root" $) | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ .name }}}
  {{- with .autoscaling }}
  minReplicas: {{ .minReplicas }}
  maxReplicas: {{ .maxReplicas }}
  {{- with .behavior }}
  behavior: {{ toJson . }}
  {{- end }}
  metrics:
    {{- if eq .metric "cpu" }}
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ .targetPercent }}}
    {{- else }}
    - type: Pods
      pods:
        metric: {name: tinct_utilisation}
        target: {type: AverageValue, averageValue: {{ mul .targetPercent 10 }}m}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
