{{- with .Values.monitoring.rules }}
{{- if .enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "tinct.metadata" (dict "root" $ "name" (include "tinct.fullname" $) "labels" .labels) | nindent 2 }}
spec:
  {{- $.Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- end }}
