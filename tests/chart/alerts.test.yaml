# Unit tests for `promtool test rules`. Samples are one minute apart. Each test includes a series that must not fire.
rule_files: [../../helm/tinct/files/alerts.yaml]
tests:
  - name: fires for an absent service, not for a replaced pod or a removed canary
    interval: 1m
    input_series:
      - {series: 'tinct_build_info{namespace="a", service="gateway", track="stable"}', values: 1x5 stale}
      - {series: 'tinct_build_info{namespace="a", service="feature", track="stable", version="1"}', values: 1x5 stale}
      - {series: 'tinct_build_info{namespace="a", service="feature", track="stable", version="2"}', values: _x5 1x15}
      - {series: 'tinct_build_info{namespace="a", service="transfer", track="canary"}', values: 1x5 stale}
    alert_rule_test:
      - {alertname: TinctGone, eval_time: 7m}
      - alertname: TinctGone
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: a, service: gateway}
            exp_annotations: {summary: No gateway pod reports metrics}

  - name: fires for failures and overload rejections, not for client errors
    interval: 1m
    input_series:
      - {series: 'tinct_calls_total{namespace="a", service="transfer", track="stable", code="OK"}', values: 0+85x20}
      - {series: 'tinct_calls_total{namespace="a", service="transfer", track="stable", code="INTERNAL"}', values: 0+5x20}
      - series: 'tinct_calls_total{namespace="a", service="transfer", track="stable", code="RESOURCE_EXHAUSTED"}'
        values: 0+10x20
      - {series: 'tinct_calls_total{namespace="a", service="portrait", track="stable", code="OK"}', values: 0+49x20}
      - {series: 'tinct_calls_total{namespace="a", service="portrait", track="stable", code="INTERNAL"}', values: 0+1x20}
      - series: 'tinct_calls_total{namespace="a", service="portrait", track="stable", code="INVALID_ARGUMENT"}'
        values: 0+50x20
    alert_rule_test:
      - {alertname: TinctFailing, eval_time: 4m}
      - alertname: TinctFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: a, service: transfer, track: stable}
            exp_annotations: {summary: transfer fails 5% of its calls}
      - alertname: TinctRefusing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: a, service: transfer}
            exp_annotations: {summary: transfer rejects 10% of its calls as overloaded}

  - name: uses a higher latency threshold for portraits than for looks
    interval: 1m
    input_series:
      - {series: 'tinct_call_seconds_bucket{namespace="a", service="gateway", method="ApplyLook", le="2.5"}', values: 0+90x20}
      - {series: 'tinct_call_seconds_bucket{namespace="a", service="gateway", method="ApplyLook", le="5"}', values: 0+100x20}
      - {series: 'tinct_call_seconds_bucket{namespace="a", service="gateway", method="ApplyLook", le="+Inf"}', values: 0+100x20}
      - {series: 'tinct_call_seconds_bucket{namespace="a", service="gateway", method="StylizePortrait", le="5"}', values: 0+100x20}
      - {series: 'tinct_call_seconds_bucket{namespace="a", service="gateway", method="StylizePortrait", le="+Inf"}', values: 0+100x20}
      - {series: 'tinct_call_seconds_bucket{namespace="b", service="gateway", method="StylizePortrait", le="10"}', values: 0+90x20}
      - {series: 'tinct_call_seconds_bucket{namespace="b", service="gateway", method="StylizePortrait", le="30"}', values: 0+100x20}
      - {series: 'tinct_call_seconds_bucket{namespace="b", service="gateway", method="StylizePortrait", le="+Inf"}', values: 0+100x20}
    alert_rule_test:
      - alertname: TinctSlow
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: a, method: ApplyLook}
            exp_annotations: {summary: The p95 latency of ApplyLook is 3.75s}
          - exp_labels: {severity: warning, namespace: b, method: StylizePortrait}
            exp_annotations: {summary: The p95 latency of StylizePortrait is 20s}

  - name: fires for a saturated service, not for one saturated pod
    interval: 1m
    input_series:
      - {series: 'tinct_utilisation{namespace="a", service="transfer", track="stable", pod="1"}', values: 0.95x20}
      - {series: 'tinct_utilisation{namespace="a", service="feature", track="stable", pod="1"}', values: 1x20}
      - {series: 'tinct_utilisation{namespace="a", service="feature", track="stable", pod="2"}', values: 0.2x20}
    alert_rule_test:
      - alertname: TinctSaturated
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: a, service: transfer, track: stable}
            exp_annotations: {summary: transfer uses 95% of its workers or its pixel budget}

  - name: fires only above the threshold of degraded responses
    interval: 1m
    input_series:
      - {series: 'tinct_calls_total{namespace="a", method="SuggestLooks"}', values: 0+100x20}
      - {series: 'tinct_calls_total{namespace="a", method="ApplyLook"}', values: 0+9000x20}
      - {series: 'tinct_degraded_calls_total{namespace="a"}', values: 0+25x20}
      - {series: 'tinct_calls_total{namespace="b", method="SuggestLooks"}', values: 0+100x20}
      - {series: 'tinct_degraded_calls_total{namespace="b"}', values: 0+1x20}
    alert_rule_test:
      - alertname: TinctDegraded
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: a}
            exp_annotations: {summary: "25% of suggestions ignore the photo's content"}

  - name: fires for recurring failovers, not for one burst
    interval: 1m
    input_series:
      - {series: 'tinct_replica_failovers_total{namespace="a", backend="transfer"}', values: 0+6x20}
      - {series: 'tinct_replica_failovers_total{namespace="a", backend="feature"}', values: 0x5 50x15}
    alert_rule_test:
      - alertname: TinctReplicaFailing
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: a, backend: transfer}
            exp_annotations: {summary: The gateway keeps retrying calls that a transfer replica fails}

  - name: fires for a replica that cannot be scraped, not for a deleted pod or another application
    interval: 1m
    input_series:
      - {series: 'tinct_build_info{namespace="a", service="transfer", track="stable", instance="frozen"}', values: 1x2 stale}
      - {series: 'up{namespace="a", instance="frozen"}', values: 1x2 0x10}
      - {series: 'tinct_build_info{namespace="a", service="transfer", track="stable", instance="deleted"}', values: 1x2 stale}
      - {series: 'up{namespace="a", instance="deleted"}', values: 1x2 0 stale}
      - {series: 'up{namespace="a", instance="other"}', values: 0x12}
    alert_rule_test:
      - alertname: TinctReplicaUnresponsive
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: a, service: transfer, track: stable, instance: frozen}
            exp_annotations: {summary: The transfer replica at frozen does not respond}

  - name: fires for a certificate that expires within hours, not within days
    interval: 1m
    input_series:
      - {series: 'tinct_certificate_expiry_timestamp_seconds{namespace="a", service="gateway"}', values: 4200x10}
      - {series: 'tinct_certificate_expiry_timestamp_seconds{namespace="a", service="feature"}', values: 200000x10}
    alert_rule_test:
      - alertname: TinctCertificateExpiring
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: a, service: gateway}
            exp_annotations: {summary: The certificate of gateway expires in 1h 0m 0s}

  - name: fires for an ejected canary, not for one that has recovered
    interval: 1m
    input_series:
      - {series: 'tinct_canary_ejected{namespace="a", backend="transfer"}', values: 0 1x10}
      - {series: 'tinct_canary_ejected{namespace="a", backend="feature"}', values: 1 1 0x10}
    alert_rule_test:
      - alertname: TinctCanaryEjected
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: a, backend: transfer}
            exp_annotations: {summary: "The transfer canary fails every call, and gets only probes"}

  - name: fires for an unreachable canary, not for a slow start or a disabled canary
    interval: 1m
    input_series:
      - {series: 'tinct_backend_calls_total{namespace="a", backend="transfer", backend_track="canary"}', values: 0+5x20}
      - {series: 'tinct_backend_calls_total{namespace="a", backend="transfer", backend_track="stable"}', values: 0+100x20}
      - {series: 'tinct_canary_fallbacks_total{namespace="a", backend="transfer"}', values: 0+5x20}
      - {series: 'tinct_backend_calls_total{namespace="a", backend="portrait", backend_track="canary"}', values: 0+20x20}
      - {series: 'tinct_canary_fallbacks_total{namespace="a", backend="portrait"}', values: 0 10x20}
      - {series: 'tinct_backend_calls_total{namespace="a", backend="feature", backend_track="canary"}', values: 0x20}
      - {series: 'tinct_canary_fallbacks_total{namespace="a", backend="feature"}', values: 0x20}
    alert_rule_test:
      - alertname: TinctCanaryUnreachable
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: a, backend: transfer}
            exp_annotations: {summary: The transfer canary falls back to stable for 100% of its calls}

  - name: fires only if the canary's failure rate exceeds stable's
    interval: 1m
    input_series:
      - {series: 'tinct_calls_total{namespace="a", service="gateway", track="stable", code="OK"}', values: 0+100x20}
      - {series: 'tinct_calls_total{namespace="a", service="gateway", track="stable", code="INTERNAL"}', values: 0x20}
      - {series: 'tinct_calls_total{namespace="a", service="gateway", track="canary", code="OK"}', values: 0+19x20}
      - {series: 'tinct_calls_total{namespace="a", service="gateway", track="canary", code="INTERNAL"}', values: 0+1x20}
      - {series: 'tinct_calls_total{namespace="a", service="feature", track="stable", code="OK"}', values: 0+90x20}
      - {series: 'tinct_calls_total{namespace="a", service="feature", track="stable", code="UNAVAILABLE"}', values: 0+10x20}
      - {series: 'tinct_calls_total{namespace="a", service="feature", track="canary", code="OK"}', values: 0+9x20}
      - {series: 'tinct_calls_total{namespace="a", service="feature", track="canary", code="UNAVAILABLE"}', values: 0+1x20}
    alert_rule_test:
      - alertname: TinctCanaryFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: a, service: gateway}
            exp_annotations: {summary: "The gateway canary fails 5% of its calls, more than stable"}

  - name: fires for doubled canary latency, not for 2 ms against 1 ms
    interval: 1m
    input_series:
      - {series: 'tinct_call_seconds_count{namespace="a", service="transfer", track="stable", method="M"}', values: 0+100x20}
      - {series: 'tinct_call_seconds_sum{namespace="a", service="transfer", track="stable", method="M"}', values: 0+10x20}
      - {series: 'tinct_call_seconds_count{namespace="a", service="transfer", track="canary", method="M"}', values: 0+10x20}
      - {series: 'tinct_call_seconds_sum{namespace="a", service="transfer", track="canary", method="M"}', values: 0+2x20}
      - {series: 'tinct_call_seconds_count{namespace="a", service="selector", track="stable", method="M"}', values: 0+1000x20}
      - {series: 'tinct_call_seconds_sum{namespace="a", service="selector", track="stable", method="M"}', values: 0+1x20}
      - {series: 'tinct_call_seconds_count{namespace="a", service="selector", track="canary", method="M"}', values: 0+1000x20}
      - {series: 'tinct_call_seconds_sum{namespace="a", service="selector", track="canary", method="M"}', values: 0+2x20}
    alert_rule_test:
      - alertname: TinctCanarySlow
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: a, service: transfer, method: M}
            exp_annotations: {summary: The transfer canary is over 1.5 times as slow as stable at M}
