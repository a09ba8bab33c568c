{{- /* gRPC balances calls over the resolved addresses, so these names resolve to the pod IPs. */}}
{{- range omit (include "tinct.workloads" . | fromJson) "gateway-canary" }}
{{- $_ := set . "root" $ }}
{{- if eq .component "gateway" }}
{{- $_ := set (unset . "track") "name" (printf "%s-headless" .name) }} {{/* both tracks */}}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "tinct.metadata" . | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "tinct.selectorLabels" . | nindent 4 }}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc, appProtocol: {{ include "tinct.appProtocol" $ }}}
    - {name: metrics, port: 9090, targetPort: metrics}
{{- end }}
