{{- if .Values.catalogJob.enabled }}
{{- with include "tinct.catalogJob" . | fromJson }}
{{- $_ := merge . (dict "component" "catalog-build" "name" .buildName "resources" .buildResources "automountToken" true) }}
{{- $_ := set . "root" $ }}
{{- if not .serviceAccountName }} {{/* the namespace's default account must not get the role */}}
{{- $_ := set . "serviceAccountName" .name }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "tinct.metadata" . | nindent 2 }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "tinct.metadata" . | nindent 2 }}
rules:
  - {apiGroups: [batch], resources: [jobs], resourceNames: [{{ .scanName }}], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "tinct.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .name }}}
subjects:
  - {kind: ServiceAccount, name: {{ quote .serviceAccountName }}, namespace: {{ quote $.Release.Namespace }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "tinct.metadata" . | nindent 2 }}
spec:
  backoffLimit: 2
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget, status: "True"}]
      - action: FailJob
        onExitCodes: {containerName: await-scan, operator: In, values: [3]} {{/* the scan failed */}}
  template:
    metadata:
      labels:
        {{- include "tinct.selectorLabels" . | nindent 8 }}
    spec:
      {{- include "tinct.podSpec" . | nindent 6 }}
      restartPolicy: Never
      initContainers:
        - name: await-scan
          {{- include "tinct.containerSpec" . | nindent 10 }}
          command: [python3, -c, {{ $.Files.Get "files/await_job.py" | toJson }}]
          args: [{{ quote $.Release.Namespace }}, {{ .scanName }}]
      containers:
        - name: build
          {{- include "tinct.containerSpec" . | nindent 10 }}
          {{- include "tinct.env" .env | nindent 10 }}
          {{- with .envFrom }}
          envFrom: {{ toJson . }}
          {{- end }}
          args:
            - catalog
            - build
            - {{ printf "--photos=/data/%s" .scans | quote }}
            - {{ printf "--styles=/data/%s" .styles | quote }}
            - {{ printf "--output=/data/%s" .output | quote }}
            {{- range .buildArguments }}
            - {{ include "tinct.formatScalar" . | quote }}
            {{- end }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: {{ include "tinct.dataVolumeName" .volume }}, mountPath: /data}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- include "tinct.dataVolumes" (list .volume) | indent 8 }}
{{- end }}
{{- end }}
