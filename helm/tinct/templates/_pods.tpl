{{/* Pod spec fields shared by all pods. Arguments: .root, and optionally the scheduling values, .serviceAccountName and .automountToken. */}}
{{- define "tinct.podSpec" -}}
{{- with .serviceAccountName | default (include "tinct.serviceAccountName" .root) -}}
serviceAccountName: {{ quote . }}
{{ end -}}
automountServiceAccountToken: {{ .automountToken | default false }}
enableServiceLinks: false {{/* service links would define TINCT_* variables that collide with the settings */}}
securityContext: {{ toJson .root.Values.podSecurityContext }}
{{- with .root.Values.imagePullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- range $key, $value := pick . "nodeSelector" "tolerations" "affinity" "priorityClassName" "runtimeClassName" "dnsConfig" }}
{{- if $value }}
{{ $key }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}

{{/* Container fields shared by all containers. Arguments: .image and .resources. */}}
{{- define "tinct.containerSpec" -}}
image: "{{ .image.repository }}:{{ .image.tag }}{{ with .image.digest }}@{{ . }}{{ end }}"
imagePullPolicy: {{ .image.pullPolicy }}
resources: {{ toJson .resources }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/*
A workload's init containers, as list items. Each gets the fields of "tinct.containerSpec" that it does not set, /tmp,
and the workload's volume, writable, at /data. Arguments: a workload, and optionally .namePrefix.
*/}}
{{- define "tinct.initContainers" -}}
{{- range .initContainers }}
{{- $container := include "tinct.containerSpec" $ | fromYaml }}
{{- range $key, $value := . }}{{ $_ := set $container $key $value }}{{ end }}
{{- $mounts := list (dict "name" "tmp" "mountPath" "/tmp") }}
{{- with $.volume }}{{ $mounts = append $mounts (dict "name" (include "tinct.dataVolumeName" .) "mountPath" "/data") }}{{ end }}
{{- $_ := set $container "volumeMounts" (concat $mounts (.volumeMounts | default list)) }}
- {{ set $container "name" (print ($.namePrefix | default "") .name) | toJson }}
{{- end }}
{{- end }}

{{/* Formats a scalar as a string. Helm stores numbers as floats, and would print 200000000 as 2e+08. */}}
{{- define "tinct.formatScalar" -}}
{{- kindIs "string" . | ternary . (toJson .) -}}
{{- end }}

{{/* A container's env, from a map. */}}
{{- define "tinct.env" -}}
env:{{ if not . }} []{{ end }}
{{- range $name, $value := . }}
{{- if kindIs "map" $value }}
  - {name: {{ quote $name }}, valueFrom: {{ toJson $value }}}
{{- else if not (kindIs "invalid" $value) }}
  - {name: {{ quote $name }}, value: {{ include "tinct.formatScalar" $value | toJson }}}
{{- end }}
{{- end }}
{{- end }}

{{/* A writable /tmp, and the certificates if TLS is enabled. Argument: the root context. */}}
{{- define "tinct.volumes" -}}
- {name: tmp, emptyDir: {}}
{{- with .Values.tls.secretName }}
- {name: tls, secret: {secretName: {{ quote . }}}}
{{- end }}
{{- end }}

{{- define "tinct.volumeMounts" -}}
- {name: tmp, mountPath: /tmp}
{{- if .Values.tls.secretName }}
- {name: tls, mountPath: /tls, readOnly: true}
{{- end }}
{{- end }}

{{/* The volume name for a volume source. A pod cannot list one claim twice, so equal sources get the same name. */}}
{{- define "tinct.dataVolumeName" -}}
data-{{ toJson . | sha256sum | trunc 8 }}
{{- end }}

{{/* A list of volumes or volume mounts, as list items. */}}
{{- define "tinct.listItems" -}}
{{- range . }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{/* The data volumes for a list of volume sources. Empty and duplicate sources are skipped. */}}
{{- define "tinct.dataVolumes" -}}
{{- range compact . | uniq }}
- {{ merge (dict "name" (include "tinct.dataVolumeName" .)) . | toJson }}
{{- end }}
{{- end }}
