{{- if .Values.catalogJob.enabled }}
{{- with include "tinct.catalogJob" . | fromJson }}
{{- $_ := set (merge . (dict "component" "catalog-scan" "name" .scanName "resources" .scanResources)) "root" $ }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "tinct.metadata" . | nindent 2 }}
spec:
  completionMode: Indexed
  completions: {{ .shards }}
  parallelism: {{ .parallelism }}
  backoffLimit: {{ mul .shards 2 | max 4 }}
  podFailurePolicy: {{/* eviction does not count towards backoffLimit; the pod is replaced only after it terminates */}}
    rules:
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget, status: "True"}]
  template:
    metadata:
      labels:
        {{- include "tinct.selectorLabels" . | nindent 8 }}
    spec:
      {{- include "tinct.podSpec" . | nindent 6 }}
      restartPolicy: Never
      {{- with .encoderInitContainers }}
      initContainers:
        {{- indent 8 . }}
      {{- end }}
      containers:
        - name: scan
          {{- include "tinct.containerSpec" . | nindent 10 }}
          {{- include "tinct.env" .env | nindent 10 }}
          {{- with .envFrom }}
          envFrom: {{ toJson . }}
          {{- end }}
          args:
            - catalog
            - scan
            - {{ printf "%s/%s" (empty .photosVolume | ternary "/data" "/photos") .photos | quote }}
            - {{ printf "--output=/data/%s" .scans | quote }}
            - --shard=$(JOB_COMPLETION_INDEX)/{{ .shards }}
            {{- with .encoder }}
            - {{ printf "--encoder=/encoder/%s" . | quote }}
            {{- end }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: {{ include "tinct.dataVolumeName" .volume }}, mountPath: /data}
            {{- with .photosVolume }}
            - {name: {{ include "tinct.dataVolumeName" . }}, mountPath: /photos, readOnly: true}
            {{- end }}
            {{- with .encoderVolume }}
            - {name: {{ include "tinct.dataVolumeName" . }}, mountPath: /encoder, readOnly: true}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- include "tinct.dataVolumes" (list .volume .photosVolume .encoderVolume) | indent 8 }}
        {{- include "tinct.listItems" .extraVolumes | indent 8 }}
{{- end }}
{{- end }}
