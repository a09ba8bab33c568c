{{- if .Values.triton.enabled }}
{{- $triton := merge (dict "component" "triton" "name" (printf "%s-triton" (include "tinct.fullname" .))) .Values.triton }}
{{- $_ := set $triton "root" . }}
{{- /* Models are named by fingerprint, so a canary's encoder is served beside the stable one. */}}
{{- $workloads := include "tinct.workloads" . | fromJson }}
{{- $features := list $workloads.feature }}
{{- with get $workloads "feature-canary" }}
{{- $canarySource := pick . "encoder" "volume" "initContainers" }}
{{- $stableSource := pick $workloads.feature "encoder" "volume" "initContainers" }}
{{- if and (or .encoder $workloads.feature.encoder) (not (deepEqual $canarySource $stableSource)) }}
{{- $features = append $features . }}
{{- end }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "tinct.metadata" $triton | nindent 2 }}
spec:
  replicas: {{ $triton.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "tinct.selectorLabels" $triton | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "tinct.selectorLabels" $triton | fromYaml) .Values.commonLabels | toYaml | nindent 8 }}
    spec:
      {{- include "tinct.podSpec" $triton | nindent 6 }}
      terminationGracePeriodSeconds: {{ add $triton.shutdownDelaySeconds 35 }} {{/* Triton drains for up to 30 s */}}
      initContainers:
        {{- range $features }}
        {{- if .encoder }}
        {{- /* Feature's own init containers may fetch the encoder. */}}
        {{- include "tinct.initContainers" (merge (dict "namePrefix" (printf "%s-" .track)) .) | indent 8 }}
        {{- end }}
        - name: write-{{ .track }}-model
          {{- include "tinct.containerSpec" . | nindent 10 }}
          command: [with-kernels, python3, -m, tinct_feature.triton_repository]
          args:
            - /models
            - --instances={{ $triton.instances }}
            - --max-batch-size={{ $triton.maxBatchSize }}
            {{- with .encoder }}
            - {{ printf "--encoder=/data/%s" . | quote }}
            {{- end }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: models, mountPath: /models}
            {{- if .encoder }}
            - {name: {{ include "tinct.dataVolumeName" .volume }}, mountPath: /data, readOnly: true}
            {{- end }}
        {{- end }}
      containers:
        - name: triton
          {{- include "tinct.containerSpec" $triton | nindent 10 }}
          command: [tritonserver]
          args:
            - --model-repository=/models
            - --allow-http=false
            - --grpc-max-connection-age=5000 {{/* ms; a client resolves the replicas again when it reconnects */}}
            {{- if .Values.tls.secretName }}
            - --grpc-use-ssl-mutual=true
            - --grpc-server-cert=/tls/tls.crt
            - --grpc-server-key=/tls/tls.key
            - --grpc-root-cert=/tls/ca.crt
            {{- end }}
          env:
            - {name: HOME, value: /tmp}
            - {name: ORT_DISABLE_TELEMETRY, value: "1"}
          ports:
            - {name: grpc, containerPort: 8001}
            - {name: metrics, containerPort: 8002}
          {{- /* The port opens once the models are loaded and warmed. kubelet's gRPC probes do not support TLS. */}}
          {{- $probe := empty .Values.tls.secretName | ternary "grpc" "tcpSocket" }}
          startupProbe:
            {{ $probe }}: {port: 8001}
            periodSeconds: 5
            failureThreshold: 120
          readinessProbe:
            {{ $probe }}: {port: 8001}
            timeoutSeconds: 5
          livenessProbe:
            tcpSocket: {port: 8001}
            timeoutSeconds: 5
          lifecycle:
            preStop: {{/* Triton rejects calls after SIGTERM, while cached DNS records may list no other pod */}}
              exec: {command: [sleep, {{ quote $triton.shutdownDelaySeconds }}]}
          volumeMounts:
            {{- include "tinct.volumeMounts" . | nindent 12 }}
            - {name: models, mountPath: /models, readOnly: true}
      volumes:
        {{- include "tinct.volumes" . | nindent 8 }}
        - {name: models, emptyDir: {}}
        {{- $sources := list }}
        {{- $extraVolumes := list }}
        {{- range $features }}
        {{- if .encoder }}
        {{- $sources = append $sources .volume }}
        {{- if .initContainers }}{{ $extraVolumes = concat $extraVolumes .extraVolumes }}{{ end }}
        {{- end }}
        {{- end }}
        {{- include "tinct.dataVolumes" $sources | indent 8 }}
        {{- include "tinct.listItems" (uniq $extraVolumes) | indent 8 }}
{{- end }}
