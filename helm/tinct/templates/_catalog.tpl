{{/*
The catalog job's values as JSON, with the feature service's values and the two Job names. A Job spec is immutable, so
the names include a hash of their inputs: changed inputs create new Jobs, and other upgrades keep the existing ones.
*/}}
{{- define "tinct.catalogJob" -}}
{{- if not .Values.catalogJob.volume }}{{ fail "catalogJob needs a shared volume: set catalogJob.volume" }}{{ end -}}
{{- $feature := (include "tinct.workloads" . | fromJson).feature -}}
{{- $job := merge (pick $feature "image" "encoder" "env" "envFrom") .Values.catalogJob -}}
{{- if $feature.encoder -}}
  {{- $_ := set $job "encoderVolume" $feature.volume -}}
  {{- $_ := set $job "encoderInitContainers" (include "tinct.initContainers" $feature) -}}
  {{- $_ := set $job "extraVolumes" $feature.extraVolumes -}}
{{- end -}}
{{- $_ := set $job "serviceAccountName" (include "tinct.serviceAccountName" .) -}}
{{- $hash := list $job .Values.podSecurityContext .Values.imagePullSecrets .Chart.Version | toJson | sha256sum | trunc 6 -}}
{{- $_ := set $job "scanName" (printf "%s-scan-%s" (include "tinct.fullname" .) $hash) -}}
{{- $_ := set $job "buildName" (printf "%s-build-%s" (include "tinct.fullname" .) $hash) -}}
{{- toJson $job -}}
{{- end }}
