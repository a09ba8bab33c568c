{{- $workloads := include "tinct.workloads" . | fromJson }}
{{- if .Values.triton.enabled }}
{{- $name := printf "%s-triton" (include "tinct.fullname" .) }}
{{- $_ := set $workloads "triton" (dict "component" "triton" "name" $name "disruptionBudget" .Values.defaults.disruptionBudget) }}
{{- end }}
{{- range $workloads }}
{{- if .disruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "tinct.metadata" (set . "root" $) | nindent 2 }}
spec:
  maxUnavailable: {{ .disruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "tinct.selectorLabels" . | nindent 6 }}
{{- end }}
{{- end }}
