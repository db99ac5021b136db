# Alerts on vendloop's metrics, for one deployment scraped as job="vendloop".
#
# vendloop pushes alerts of its own to Alertmanager. These cover what it cannot report while it is down
# or stuck. Where the two overlap, these wait longer.
#
# Every replica reports the same value for a metric read from Postgres or Redis, hence max. A scrape omits
# those metrics while that server is slow, and last_over_time keeps such a gap from resetting an alert's timer.
groups:
  - name: vendloop-replicas
    rules:
      - alert: VendloopAbsent
        expr: absent(up{job="vendloop"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No replica answers Prometheus"
          runbook: docs/runbook.md#vendloopabsent

      - alert: VendloopReplicaDown
        expr: up{job="vendloop"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer Prometheus"
          runbook: docs/runbook.md#vendloopreplicadown

      # While this fires, the alerts on metrics from Postgres cannot.
      - alert: VendloopPostgresUnreadable
        expr: max by (job) (up{job="vendloop"}) == 1 unless on (job) vendloop_refunds_owed_minor_units
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "No replica can read its metrics from Postgres"
          runbook: docs/runbook.md#vendlooppostgresunreadable

      # VendloopBreakerOpen is not enough, since the breaker opens only while orders arrive.
      - alert: VendloopRedisUnreadable
        expr: max by (job) (up{job="vendloop"}) == 1 unless on (job) vendloop_intake_pending
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: "No replica can read its metrics from Redis"
          runbook: docs/runbook.md#vendloopredisunreadable

      - alert: VendloopBrokerUnlinked
        expr: vendloop_broker_linked == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach the MQTT broker"
          runbook: docs/runbook.md#vendloopbrokerunlinked

      - alert: VendloopBrokerNodeDown
        expr: min by (job) (vendloop_broker_nodes) < 3
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A replica reaches only {{ $value }} of the NATS nodes"
          runbook: docs/runbook.md#vendloopbrokernodedown

      - alert: VendloopBreakerOpen
        expr: max by (job, breaker) (vendloop_breaker_open) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.breaker }} breaker has not closed for 5 minutes"
          runbook: docs/runbook.md#vendloopbreakeropen

      # The second condition keeps a few refusals on a quiet night from ringing a phone.
      - alert: VendloopOftenBusy
        expr: |
          sum by (job) (rate(vendloop_refusals_total{code="busy"}[5m]))
            / sum by (job) (rate(vendloop_request_seconds_count[5m])) > 0.05
          and sum by (job) (increase(vendloop_refusals_total{code="busy"}[5m])) > 10
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests are answered 503 busy"
          runbook: docs/runbook.md#vendloopoftenbusy

      - alert: VendloopInternalErrors
        expr: sum by (job) (increase(vendloop_refusals_total{code="internal"}[10m])) > 5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Requests are answered 500 internal"
          runbook: docs/runbook.md#vendloopinternalerrors

  - name: vendloop-queues
    rules:
      - alert: VendloopIntakeOld
        expr: max by (job) (last_over_time(vendloop_intake_oldest_seconds[2m])) > 60
        for: 3m
        labels: {severity: critical, queue: intake}
        annotations:
          summary: "An accepted order has waited {{ $value | humanizeDuration }} for Postgres"
          runbook: docs/runbook.md#vendloopintakeold

      - alert: VendloopOutboxOld
        expr: max by (job, topic) (last_over_time(vendloop_outbox_oldest_seconds[2m])) > 300
        for: 5m
        labels: {severity: warning, queue: "{{ $labels.topic }}"}
        annotations:
          summary: "A message on {{ $labels.topic }} has waited {{ $value | humanizeDuration }}"
          runbook: docs/runbook.md#vendloopoutboxold

      - alert: VendloopOutboxParked
        expr: max by (job, topic) (last_over_time(vendloop_outbox_parked[2m])) > 0
        for: 15m
        labels: {severity: warning, queue: "{{ $labels.topic }}"}
        annotations:
          summary: "Messages parked on {{ $labels.topic }}: {{ $value }}"
          runbook: docs/runbook.md#vendloopoutboxparked

      - alert: VendloopRefundsFailed
        expr: max by (job) (last_over_time(vendloop_refunds_unsettled{state="failed"}[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Failed refunds that are still owed: {{ $value }}"
          runbook: docs/runbook.md#vendlooprefundsfailed

      # A wrong key refuses them all. Anyone can send a few bad ones, and WeChat Pay does on purpose.
      - alert: VendloopCallbacksRefused
        expr: >-
          sum by (job, provider) (increase(vendloop_callbacks_total{result=~"forged|stale|foreign|malformed"}[15m]))
          > 5 + sum by (job, provider) (increase(vendloop_callbacks_total{result="stored"}[15m]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Most of {{ $labels.provider }}'s callbacks are refused; run vendloop doctor"
          runbook: docs/runbook.md#vendloopcallbacksrefused

  - name: vendloop-reconciliation
    rules:
      # A warning, since each of these findings has already raised a critical alert.
      - alert: VendloopCriticalFindingsLinger
        expr: max by (job, check) (last_over_time(vendloop_findings_open{severity="critical"}[2m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.check }} has had critical findings for 30 minutes, now {{ $value }}"
          runbook: docs/runbook.md#vendloopcriticalfindingslinger

      - alert: VendloopPersonNeeded
        expr: max by (job) (last_over_time(vendloop_findings_needing_person[2m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Findings that wait for a person: {{ $value }}"
          runbook: docs/runbook.md#vendlooppersonneeded

      - alert: VendloopCompensationFailed
        expr: max by (job) (last_over_time(vendloop_compensation_tasks{state="failed"}[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Failed compensation tasks: {{ $value }}"
          runbook: docs/runbook.md#vendloopcompensationfailed

      - alert: VendloopCompensationWaiting
        expr: max by (job, state) (last_over_time(vendloop_compensation_tasks{state=~"pending|review|running"}[2m])) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Compensation tasks have been in state {{ $labels.state }} for an hour, now {{ $value }}"
          runbook: docs/runbook.md#vendloopcompensationwaiting

      # An average, because one pass may look at only a few slots and orders.
      - alert: VendloopDeviationRateHigh
        expr: max by (job) (avg_over_time(vendloop_reconcile_deviation_rate[10m])) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the slots and orders checked have something wrong"
          runbook: docs/runbook.md#vendloopdeviationratehigh

      - alert: VendloopReconcileFailing
        expr: max by (job) (last_over_time(vendloop_reconcile_pass_failed[2m])) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Reconciliation cannot run all its checks"
          runbook: docs/runbook.md#vendloopreconcilefailing

      # Recent passes run every 10 s. With "unless", a pass that has never run counts too.
      - alert: VendloopReconcileStalled
        expr: |
          max by (job) (up{job="vendloop"}) == 1 unless on (job)
          time() - last_over_time(vendloop_reconcile_pass_started_timestamp_seconds{scope="recent"}[2m]) < 120
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Reconciliation has stopped, so nothing is being checked or repaired"
          runbook: docs/runbook.md#vendloopreconcilestalled

      # Full passes run hourly, so this fires once two in a row are missed.
      - alert: VendloopFullReconcileOverdue
        expr: |
          max by (job) (up{job="vendloop"}) == 1 unless on (job)
          time() - last_over_time(vendloop_reconcile_pass_started_timestamp_seconds{scope="full"}[2m]) < 3600
        for: 90m
        labels: {severity: warning}
        annotations:
          summary: "The hourly full reconciliation is overdue"
          runbook: docs/runbook.md#vendloopfullreconcileoverdue
