{{- range include "tinct.workloads" . | fromJson }}
{{- $_ := set . "root" $ }}
{{- $retainedReplicas := "" }}
{{- if .autoscaling.enabled }}{{ $retainedReplicas = include "tinct.retainedReplicas" . }}{{ end }}
{{- if $retainedReplicas }}{{ $_ := set .deploymentAnnotations "tinct/retains-replicas" "true" }}{{ end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "tinct.metadata" . | nindent 2 }}
  {{- with .deploymentAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- if or $retainedReplicas (not .autoscaling.enabled) }}
  replicas: {{ $retainedReplicas | default .replicas }}
  {{- end }}
  minReadySeconds: {{ .minReadySeconds }}
  revisionHistoryLimit: {{ .revisionHistoryLimit }}
  strategy:
    rollingUpdate: {{ toJson .rollingUpdate }}
  selector:
    matchLabels:
      {{- include "tinct.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "tinct.selectorLabels" . | fromYaml) .podLabels $.Values.commonLabels | toYaml | nindent 8 }}
      {{- with .podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      {{- include "tinct.podSpec" . | nindent 6 }}
      terminationGracePeriodSeconds: {{ add .shutdownDelaySeconds .drainSeconds 5 }}
      topologySpreadConstraints:
        {{- with .topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "tinct.selectorLabels" . | nindent 14 }}
        {{- end }}
      {{- if .initContainers }}
      initContainers:
        {{- include "tinct.initContainers" . | indent 8 }}
      {{- end }}
      containers:
        - name: {{ .component }}
          {{- include "tinct.containerSpec" . | nindent 10 }}
          args: [serve, {{ .component }}]
          {{- include "tinct.env" (mustMergeOverwrite (include "tinct.settings" . | fromYaml) .env) | nindent 10 }}
          {{- with .envFrom }}
          envFrom: {{ toJson . }}
          {{- end }}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: health, containerPort: 50050} {{/* kubelet's probes do not support TLS */}}
            - {name: metrics, containerPort: 9090}
          startupProbe:
            grpc: {port: 50050}
            periodSeconds: 1
            timeoutSeconds: {{ .probes.timeoutSeconds }}
            failureThreshold: {{ .probes.startupSeconds }}
          readinessProbe:
            grpc: {port: 50050}
            {{- omit .probes "startupSeconds" | toYaml | nindent 12 }}
          livenessProbe:
            grpc: {port: 50050, service: liveness}
            {{- omit .probes "startupSeconds" | toYaml | nindent 12 }}
          volumeMounts:
            {{- include "tinct.volumeMounts" $ | nindent 12 }}
            {{- if .volume }}
            - {name: {{ include "tinct.dataVolumeName" .volume }}, mountPath: /data, readOnly: true}
            {{- end }}
            {{- include "tinct.listItems" .extraVolumeMounts | indent 12 }}
      volumes:
        {{- include "tinct.volumes" $ | nindent 8 }}
        {{- include "tinct.dataVolumes" (list .volume) | indent 8 }}
        {{- include "tinct.listItems" .extraVolumes | indent 8 }}
{{- end }}
