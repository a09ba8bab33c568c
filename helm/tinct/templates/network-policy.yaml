{{- if .Values.networkPolicy.enabled }}
{{- $clientByComponent := dict "gateway" "" "feature" "gateway" "selector" "gateway" "transfer" "gateway" "portrait" "gateway" }}
{{- if .Values.triton.enabled }}{{ $_ := set $clientByComponent "triton" "feature" }}{{ end }}
{{- range $component, $client := $clientByComponent }}
{{- $policy := dict "root" $ "component" $component "name" (printf "%s-%s" (include "tinct.fullname" $) $component) }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "tinct.metadata" $policy | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "tinct.selectorLabels" $policy | nindent 6 }}
  policyTypes: [Ingress]
  ingress: {{/* kubelet's probes come from the pod's own node, which is always allowed */}}
    - ports: [{port: grpc}]
      {{- if or $client $.Values.networkPolicy.gatewayFrom }}
      from:
        - podSelector:
            matchLabels:
              {{- include "tinct.selectorLabels" (dict "root" $ "component" ($client | default "test")) | nindent 14 }}
        {{- if not $client }}
        {{- toYaml $.Values.networkPolicy.gatewayFrom | nindent 8 }}
        {{- end }}
      {{- end }}
    - ports: [{port: metrics}]
      {{- with $.Values.networkPolicy.metricsFrom }}
      from: {{ toJson . }}
      {{- end }}
{{- end }}
{{- end }}
