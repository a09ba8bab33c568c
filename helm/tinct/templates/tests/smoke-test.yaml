{{- $gateway := (include "tinct.workloads" . | fromJson).gateway }}
{{- $test := pick $gateway "image" "nodeSelector" "tolerations" }}
{{- $_ := merge $test (dict "component" "test" "name" (printf "%s-test" (include "tinct.fullname" .))) }}
{{- $_ := set $test "resources" (dict "requests" (dict "cpu" "10m" "memory" "128Mi") "limits" (dict "cpu" "1" "memory" "512Mi")) }}
{{- $_ := set $test "root" . }}
apiVersion: v1
kind: Pod
metadata:
  {{- include "tinct.metadata" $test | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  {{- include "tinct.podSpec" $test | nindent 2 }}
  restartPolicy: Never
  containers:
    - name: looks
      {{- include "tinct.containerSpec" $test | nindent 6 }}
      command: [python3, -c, {{ .Files.Get "files/smoke_test.py" | toJson }}]
      args:
        - {{ $gateway.name }}:{{ $gateway.service.port }}
        {{- if .Values.tls.secretName }}
        - {{ include "tinct.serverName" . | quote }}
        {{- end }}
      volumeMounts:
        {{- include "tinct.volumeMounts" . | nindent 8 }}
  volumes:
    {{- include "tinct.volumes" . | nindent 4 }}
