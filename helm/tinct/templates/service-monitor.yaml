{{- with .Values.monitoring.serviceMonitor }}
{{- if .enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "tinct.metadata" (dict "root" $ "name" (include "tinct.fullname" $) "labels" .labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "tinct.selectorLabels" (dict "root" $) | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .interval }}
      honorLabels: true {{/* otherwise the operator's "service" label overwrites Tinct's */}}
{{- end }}
{{- end }}
