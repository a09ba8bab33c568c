{{- if .Values.triton.enabled }}
{{- $triton := dict "root" . "component" "triton" "name" (printf "%s-triton" (include "tinct.fullname" .)) }}
{{- /* Serves the metrics, and the feature pods of chart 1.0 during an upgrade. Its clusterIP is immutable. */}}
apiVersion: v1
kind: Service
metadata:
  {{- include "tinct.metadata" $triton | nindent 2 }}
spec:
  selector:
    {{- include "tinct.selectorLabels" $triton | nindent 4 }}
  ports:
    - {name: grpc, port: 8001, targetPort: grpc, appProtocol: {{ include "tinct.appProtocol" . }}}
    - {name: metrics, port: 8002, targetPort: metrics}
---
{{- /* gRPC balances calls over the resolved addresses, so this name resolves to the pod IPs. */}}
apiVersion: v1
kind: Service
metadata:
  {{- include "tinct.metadata" (merge (dict "name" (printf "%s-headless" $triton.name)) $triton) | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "tinct.selectorLabels" $triton | nindent 4 }}
  ports:
    - {name: grpc, port: 8001, targetPort: grpc, appProtocol: {{ include "tinct.appProtocol" . }}}
{{- end }}
