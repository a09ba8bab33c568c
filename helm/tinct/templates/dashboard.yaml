{{- with .Values.monitoring.dashboard }}
{{- if .enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- $name := printf "%s-dashboard" (include "tinct.fullname" $) }}
  {{- include "tinct.metadata" (dict "root" $ "name" $name "labels" .labels) | nindent 2 }}
data:
  tinct.json: {{ $.Files.Get "files/dashboard.json" | toJson }}
{{- end }}
{{- end }}
