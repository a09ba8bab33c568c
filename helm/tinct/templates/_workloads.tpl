{{/*
Deep-merges .overrides into .base, as JSON. `volume` is replaced instead, because a volume has one source. An image's
digest is not inherited by another tag or repository, since it would take precedence over them.
*/}}
{{- define "tinct.mergeValues" -}}
{{- $merged := mustMergeOverwrite (deepCopy .base) (deepCopy .overrides) -}}
{{- with .overrides.volume }}{{ $_ := set $merged "volume" . }}{{ end -}}
{{- with .overrides.image }}{{ if or .tag .repository }}{{ $_ := set $merged.image "digest" .digest }}{{ end }}{{ end -}}
{{- toJson $merged -}}
{{- end }}

{{/*
Every enabled track, as a JSON map from "transfer" or "transfer-canary" to its values with the defaults filled in,
and its .component, .track and .name. The templates range over this.
*/}}
{{- define "tinct.workloads" -}}
{{- $workloads := dict -}}
{{- range $component := list "gateway" "feature" "selector" "transfer" "portrait" -}}
  {{- $serviceValues := get $.Values $component -}}
  {{- $stable := include "tinct.mergeValues" (dict "base" $.Values.defaults "overrides" (omit $serviceValues "canary")) | fromJson -}}
  {{- $_ := set $workloads $component (merge (dict "component" $component "track" "stable") $stable) -}}
  {{- if $serviceValues.canary.enabled -}}
    {{- $canary := include "tinct.mergeValues" (dict "base" $stable "overrides" $serviceValues.canary) | fromJson -}}
    {{- /* A canary has a fixed replica count, and never blocks a node drain. */ -}}
    {{- $_ := set $canary.autoscaling "enabled" false -}}
    {{- $_ := set $canary.disruptionBudget "enabled" false -}}
    {{- $_ := set $workloads (printf "%s-canary" $component) (merge (dict "component" $component "track" "canary") $canary) -}}
  {{- end -}}
{{- end -}}
{{- range $key, $workload := $workloads -}}
  {{- if and (or $workload.catalogs $workload.collections $workload.encoder) (not $workload.volume) -}}
    {{- fail (printf "%s references files but has no volume: set %s.volume" $key $workload.component) -}}
  {{- end -}}
  {{- $_ := set $workload "name" (printf "%s-%s" (include "tinct.fullname" $) $key) -}}
  {{- $_ := set $workload.image "tag" ($workload.image.tag | default $.Chart.AppVersion) -}}
{{- end -}}
{{- toJson $workloads -}}
{{- end }}

{{/*
The live replica count of an autoscaled workload, for as long as omitting `replicas` would reset it to 1. Argument: a
workload with .root. Server-side apply resets a field that its only owner omits, so the count is kept until the
autoscaler has taken it over. Client-side apply resets any field that leaves the manifest, so it is kept for good.
*/}}
{{- define "tinct.retainedReplicas" -}}
{{- with $live := lookup "apps/v1" "Deployment" .root.Release.Namespace .name -}}
  {{- $isNewAutoscaler := not (lookup "autoscaling/v2" "HorizontalPodAutoscaler" .metadata.namespace .metadata.name) -}}
  {{- $isRetained := or $isNewAutoscaler (dig "annotations" "tinct/retains-replicas" "" .metadata) -}}
  {{- range .metadata.managedFields -}}
    {{- if and (eq .manager "helm") (eq .operation "Apply") -}}
      {{- $isRetained = hasKey (dig "f:spec" dict .fieldsV1) "f:replicas" -}}
    {{- end -}}
  {{- end -}}
  {{- if $isRetained }}{{ $live.spec.replicas }}{{ end -}}
{{- end -}}
{{- end }}

{{/* A server's settings, as YAML. Argument: a workload with .root. */}}
{{- define "tinct.settings" -}}
{{- $values := .root.Values -}}
{{- /* Fully qualified, so that a name with no ready pod is not resolved in the node's external search domains. */ -}}
{{- $domain := printf "%s.svc.%s." .root.Release.Namespace $values.clusterDomain -}}
TINCT_LISTEN: 0.0.0.0:50051
TINCT_HEALTH_LISTEN: 0.0.0.0:50050
TINCT_METRICS_LISTEN: 0.0.0.0:9090
TINCT_TRACK: {{ .track }}
TINCT_SHUTDOWN_DELAY_SECONDS: {{ .shutdownDelaySeconds }}
TINCT_DRAIN_SECONDS: {{ .drainSeconds }}
{{- if $values.tls.secretName }}
TINCT_TLS_CERT: /tls/tls.crt
TINCT_TLS_KEY: /tls/tls.key
TINCT_TLS_CA: /tls/ca.crt
TINCT_TLS_SERVER_NAME: {{ include "tinct.serverName" .root | quote }}
{{- if or (ne .component "gateway") $values.tls.requireClientCertificates }}
TINCT_TLS_CLIENT_CA: /tls/ca.crt
{{- end }}
{{- end }}
{{- if eq .component "gateway" }}
{{- range include "tinct.workloads" .root | fromJson }}
{{- if ne .component "gateway" }}
{{- if eq .track "stable" }}
TINCT_{{ upper .component }}_TARGET: dns:///{{ .name }}.{{ $domain }}:50051
{{- else }}
TINCT_{{ upper .component }}_CANARY_TARGET: dns:///{{ .name }}.{{ $domain }}:50051
TINCT_{{ upper .component }}_CANARY_WEIGHT: {{ .weight }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- if and (eq .component "feature") $values.triton.enabled }}
TINCT_TRITON_TARGET: dns:///{{ include "tinct.fullname" .root }}-triton-headless.{{ $domain }}:8001
{{- end }}
{{- with .encoder }}
TINCT_ENCODER: {{ printf "/data/%s" . | quote }}
{{- end }}
{{- with .catalogs }}
TINCT_CATALOG: {{ printf "/data/%s" (join ",/data/" .) | quote }}
{{- end }}
{{- with .collections }}
TINCT_COLLECTIONS: {{ printf "/data/%s" . | quote }}
{{- end }}
{{- end }}
