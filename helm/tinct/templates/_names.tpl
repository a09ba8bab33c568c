{{/* The prefix of every resource name, truncated to allow for the longest suffix (a scan pod's hostname). */}}
{{- define "tinct.fullname" -}}
{{- $name := contains "tinct" .Release.Name | ternary .Release.Name (printf "%s-tinct" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 40 | trimSuffix "-" -}}
{{- end }}

{{/* The labels that select a release's pods. Arguments: .root, and optionally .component and .track. */}}
{{- define "tinct.selectorLabels" -}}
app.kubernetes.io/name: tinct
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
{{- with .component }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- with .track }}
track: {{ . }}
{{- end }}
{{- end }}

{{/* A resource's name, namespace and labels. Arguments: .name, optionally .labels, and those of "tinct.selectorLabels". */}}
{{- define "tinct.metadata" -}}
name: {{ .name }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- $chart := printf "%s-%s" .root.Chart.Name .root.Chart.Version | replace "+" "_" }}
  {{- $helmLabels := dict "app.kubernetes.io/managed-by" .root.Release.Service "helm.sh/chart" $chart }}
  {{- $labels := include "tinct.selectorLabels" . | fromYaml }}
  {{- merge $labels $helmLabels (.labels | default dict) .root.Values.commonLabels | toYaml | nindent 2 }}
{{- end }}

{{/* The pods' ServiceAccount, or nothing for the namespace's default. */}}
{{- define "tinct.serviceAccountName" -}}
{{- .Values.serviceAccount.name | default (.Values.serviceAccount.create | ternary (include "tinct.fullname" .) "") -}}
{{- end }}

{{/* The appProtocol of a gRPC port. A proxy would parse a "grpc" port as cleartext HTTP/2, which fails under TLS. */}}
{{- define "tinct.appProtocol" -}}
{{- empty .Values.tls.secretName | ternary "grpc" "tls" -}}
{{- end }}

{{/* The server name that every TLS client verifies. */}}
{{- define "tinct.serverName" -}}
{{- .Values.tls.serverName | default (printf "%s-gateway" (include "tinct.fullname" .)) -}}
{{- end }}
