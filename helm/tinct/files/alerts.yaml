# A Prometheus rule file. docs/operations.md has the runbook for each alert.
groups:
  - name: tinct
    rules:
      # Client errors, such as an unreadable photo, are not counted as failures.
      - record: track:tinct_failures:ratio_rate5m
        expr: |
          sum by (namespace, service, track) (
            rate(tinct_calls_total{code=~"INTERNAL|UNAVAILABLE|DEADLINE_EXCEEDED|FAILED_PRECONDITION"}[5m]))
          / sum by (namespace, service, track) (rate(tinct_calls_total[5m]))
      - record: track_method:tinct_call_seconds:mean5m
        expr: |
          sum by (namespace, service, track, method) (rate(tinct_call_seconds_sum[5m]))
          / sum by (namespace, service, track, method) (rate(tinct_call_seconds_count[5m]))

      - alert: TinctGone
        expr: |
          group by (namespace, service) (last_over_time(tinct_build_info{track="stable"}[1h]))
          unless group by (namespace, service) (tinct_build_info{track="stable"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No {{ $labels.service }} pod reports metrics"

      - alert: TinctFailing
        expr: track:tinct_failures:ratio_rate5m{track="stable"} > 0.02
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.service }} fails {{ $value | humanizePercentage }} of its calls"

      - alert: TinctSlow
        expr: |
          histogram_quantile(0.95, sum by (namespace, method, le) (
            rate(tinct_call_seconds_bucket{service=~"gateway|all", method!="StylizePortrait"}[5m]))) > 2.5
          or histogram_quantile(0.95, sum by (namespace, method, le) (
            rate(tinct_call_seconds_bucket{service=~"gateway|all", method="StylizePortrait"}[5m]))) > 10
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The p95 latency of {{ $labels.method }} is {{ $value | humanizeDuration }}"

      - alert: TinctSaturated
        expr: avg by (namespace, service, track) (avg_over_time(tinct_utilisation[5m])) > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }} uses {{ $value | humanizePercentage }} of its workers or its pixel budget"

      - alert: TinctRefusing
        expr: |
          sum by (namespace, service) (rate(tinct_calls_total{track="stable", code="RESOURCE_EXHAUSTED"}[5m]))
          / sum by (namespace, service) (rate(tinct_calls_total{track="stable"}[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.service }} rejects {{ $value | humanizePercentage }} of its calls as overloaded"

      - alert: TinctDegraded
        expr: |
          sum by (namespace) (rate(tinct_degraded_calls_total[5m]))
          / sum by (namespace) (rate(tinct_calls_total{method="SuggestLooks"}[5m])) > 0.02
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of suggestions ignore the photo's content"

      # An ejected replica fails a few calls each time that it is tried again. A rollout causes only a short burst.
      - alert: TinctReplicaFailing
        expr: sum by (namespace, backend) (rate(tinct_replica_failovers_total[2m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The gateway keeps retrying calls that a {{ $labels.backend }} replica fails"

      # A frozen replica gets no calls, and so causes no failovers after the first.
      - alert: TinctReplicaUnresponsive
        expr: |
          group by (namespace, service, track, instance) (last_over_time(tinct_build_info[1h]))
          and on (namespace, instance) up == 0
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.service }} replica at {{ $labels.instance }} does not respond"

      - alert: TinctCertificateExpiring
        expr: min by (namespace, service) (tinct_certificate_expiry_timestamp_seconds) - time() < 6 * 3600
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The certificate of {{ $labels.service }} expires in {{ $value | humanizeDuration }}"

      - alert: TinctCanaryEjected
        expr: max by (namespace, backend) (tinct_canary_ejected) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.backend }} canary fails every call, and gets only probes"

      - alert: TinctCanaryUnreachable
        expr: |
          sum by (namespace, backend) (rate(tinct_canary_fallbacks_total[5m]))
          / sum by (namespace, backend) (rate(tinct_backend_calls_total{backend_track="canary"}[5m])) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.backend }} canary falls back to stable for {{ $value | humanizePercentage }} of its calls"

      - alert: TinctCanaryFailing
        expr: |
          track:tinct_failures:ratio_rate5m{track="canary"}
          > ignoring (track) (track:tinct_failures:ratio_rate5m{track="stable"} + 0.01)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.service }} canary fails {{ $value | humanizePercentage }} of its calls, more than stable"

      # The 20 ms margin prevents alerts on methods with negligible latency.
      - alert: TinctCanarySlow
        expr: |
          track_method:tinct_call_seconds:mean5m{track="canary"}
          > ignoring (track) (track_method:tinct_call_seconds:mean5m{track="stable"} * 1.5 + 0.02)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.service }} canary is over 1.5 times as slow as stable at {{ $labels.method }}"
