{{- $gateway := dict "root" . "component" "gateway" "name" (printf "%s-gateway" (include "tinct.fullname" .)) }}
{{- with .Values.gateway.service }}
apiVersion: v1
kind: Service
metadata:
  {{- include "tinct.metadata" $gateway | nindent 2 }}
  {{- with .annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .type }}
  {{- range $key, $value := pick . "loadBalancerClass" "loadBalancerSourceRanges" "externalTrafficPolicy" }}
  {{- if $value }}
  {{ $key }}: {{ toJson $value }}
  {{- end }}
  {{- end }}
  selector: {{/* selects both tracks, so a canary receives traffic in proportion to its replicas */}}
    {{- include "tinct.selectorLabels" $gateway | nindent 4 }}
  ports:
    - name: grpc
      port: {{ .port }}
      targetPort: grpc
      appProtocol: {{ .appProtocol | default (include "tinct.appProtocol" $) | quote }}
{{- end }}
