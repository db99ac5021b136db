# promtool test rules prometheus-rules.test.yml
# A series has one value a minute: "0x9 1x9" is ten zeros and then ten ones, and "stale" begins a gap.
rule_files: [prometheus-rules.yml]
evaluation_interval: 1m
tests:
  - name: one replica goes, then the other, then their targets
    interval: 1m
    input_series:
      - series: 'up{job="vendloop", instance="a"}'
        values: 0x19 stale
      - series: 'up{job="vendloop", instance="b"}'
        values: 1x9 0x9 stale
    alert_rule_test:
      - {alertname: VendloopAbsent, eval_time: 9m, exp_alerts: []}
      - {alertname: VendloopAbsent, eval_time: 11m, exp_alerts: []}
      - alertname: VendloopAbsent
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No replica answers Prometheus", runbook: "docs/runbook.md#vendloopabsent"}
      - alertname: VendloopAbsent
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No replica answers Prometheus", runbook: "docs/runbook.md#vendloopabsent"}

  - name: one replica of two goes
    interval: 1m
    input_series:
      - series: 'up{job="vendloop", instance="a"}'
        values: 1x9 0x9
      - series: 'up{job="vendloop", instance="b"}'
        values: 1x19
    alert_rule_test:
      - {alertname: VendloopReplicaDown, eval_time: 14m, exp_alerts: []}
      - alertname: VendloopReplicaDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: vendloop, severity: warning, instance: a}
            exp_annotations: {summary: "a does not answer Prometheus", runbook: "docs/runbook.md#vendloopreplicadown"}

  - name: one replica loses Redis, then the other, then both go
    interval: 1m
    input_series:
      - series: 'up{job="vendloop", instance="a"}'
        values: 1x19 0x9
      - series: 'up{job="vendloop", instance="b"}'
        values: 1x19 0x9
      - series: 'vendloop_intake_pending{job="vendloop", instance="a"}'
        values: 0 stale
      - series: 'vendloop_intake_pending{job="vendloop", instance="b"}'
        values: 0x9 stale
    alert_rule_test:
      - {alertname: VendloopRedisUnreadable, eval_time: 12m, exp_alerts: []}
      - alertname: VendloopRedisUnreadable
        eval_time: 13m
        exp_alerts:
          - exp_labels: {job: vendloop, severity: warning}
            exp_annotations: {summary: "No replica can read its metrics from Redis", runbook: "docs/runbook.md#vendloopredisunreadable"}
      - {alertname: VendloopRedisUnreadable, eval_time: 25m, exp_alerts: []}

  - name: a few internal errors among many refusals, then a stream of them
    interval: 1m
    input_series:
      - series: 'vendloop_refusals_total{job="vendloop", code="internal"}'
        values: 0 3x19 5+2x19
      - series: 'vendloop_refusals_total{job="vendloop", code="sold_out"}'
        values: 0+100x40
    alert_rule_test:
      - {alertname: VendloopInternalErrors, eval_time: 9m, exp_alerts: []}
      - alertname: VendloopInternalErrors
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: vendloop, severity: warning}
            exp_annotations: {summary: "Requests are answered 500 internal", runbook: "docs/runbook.md#vendloopinternalerrors"}

  - name: one replica loses Postgres, then the other, then both go
    interval: 1m
    input_series:
      - series: 'up{job="vendloop", instance="a"}'
        values: 1x19 0x9
      - series: 'up{job="vendloop", instance="b"}'
        values: 1x19 0x9
      - series: 'vendloop_refunds_owed_minor_units{job="vendloop", instance="a"}'
        values: 0 stale
      - series: 'vendloop_refunds_owed_minor_units{job="vendloop", instance="b"}'
        values: 0x9 stale
    alert_rule_test:
      - {alertname: VendloopPostgresUnreadable, eval_time: 12m, exp_alerts: []}
      - alertname: VendloopPostgresUnreadable
        eval_time: 13m
        exp_alerts:
          - exp_labels: {job: vendloop, severity: critical}
            exp_annotations: {summary: "No replica can read its metrics from Postgres", runbook: "docs/runbook.md#vendlooppostgresunreadable"}
      - {alertname: VendloopPostgresUnreadable, eval_time: 25m, exp_alerts: []}

  - name: a replica loses the broker
    interval: 1m
    input_series:
      - series: 'vendloop_broker_linked{job="vendloop", instance="a"}'
        values: 1x9 0x9
    alert_rule_test:
      - {alertname: VendloopBrokerUnlinked, eval_time: 11m, exp_alerts: []}
      - alertname: VendloopBrokerUnlinked
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: vendloop, severity: critical, instance: a}
            exp_annotations: {summary: "a cannot reach the MQTT broker", runbook: "docs/runbook.md#vendloopbrokerunlinked"}

  - name: a NATS node restarts, then stays down
    interval: 1m
    input_series:
      - series: 'vendloop_broker_nodes{job="vendloop", instance="a"}'
        values: 2 2 3x7 2x9
    alert_rule_test:
      - {alertname: VendloopBrokerNodeDown, eval_time: 14m, exp_alerts: []}
      - alertname: VendloopBrokerNodeDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: vendloop, severity: warning}
            exp_annotations: {summary: "A replica reaches only 2 of the NATS nodes", runbook: "docs/runbook.md#vendloopbrokernodedown"}

  - name: a breaker opens briefly, then stays open
    interval: 1m
    input_series:
      - series: 'vendloop_breaker_open{job="vendloop", instance="a", breaker="redis"}'
        values: 1 1 0x7 1x9
      - series: 'vendloop_breaker_open{job="vendloop", instance="b", breaker="redis"}'
        values: 1 1 0x7 1x9
    alert_rule_test:
      - {alertname: VendloopBreakerOpen, eval_time: 14m, exp_alerts: []}
      - alertname: VendloopBreakerOpen
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: vendloop, severity: warning, breaker: redis}
            exp_annotations: {summary: "The redis breaker has not closed for 5 minutes", runbook: "docs/runbook.md#vendloopbreakeropen"}

  - name: the busy share goes from 1% to 10%
    interval: 1m
    input_series:
      - series: 'vendloop_request_seconds_count{job="vendloop", instance="a", operation="create-order"}'
        values: 0+1000x40
      - series: 'vendloop_refusals_total{job="vendloop", instance="a", code="busy"}'
        values: 0+10x19 200+100x20
      - series: 'vendloop_refusals_total{job="vendloop", instance="a", code="sold_out"}'
        values: 0+500x40
    alert_rule_test:
      - {alertname: VendloopOftenBusy, eval_time: 20m, exp_alerts: []}
      - alertname: VendloopOftenBusy
        eval_time: 35m
        exp_alerts:
          - exp_labels: {job: vendloop, severity: critical}
            exp_annotations: {summary: "10% of requests are answered 503 busy", runbook: "docs/runbook.md#vendloopoftenbusy"}

  - name: half of very few requests are busy
    interval: 1m
    input_series:
      - series: 'vendloop_request_seconds_count{job="vendloop", instance="a", operation="create-order"}'
        values: 0+2x20
      - series: 'vendloop_refusals_total{job="vendloop", instance="a", code="busy"}'
        values: 0+1x20
    alert_rule_test:
      - {alertname: VendloopOftenBusy, eval_time: 20m, exp_alerts: []}

  - name: intake ages, and a scrape misses it
    interval: 1m
    input_series:
      - series: 'vendloop_intake_oldest_seconds{job="vendloop", instance="a"}'
        values: 40x9 90 stale 90x5
      - series: 'vendloop_intake_oldest_seconds{job="vendloop", instance="b"}'
        values: 40x9 90 stale 90x5
    alert_rule_test:
      - {alertname: VendloopIntakeOld, eval_time: 12m, exp_alerts: []}
      - alertname: VendloopIntakeOld
        eval_time: 13m
        exp_alerts:
          - exp_labels: {job: vendloop, severity: critical, queue: intake}
            exp_annotations: {summary: "An accepted order has waited 1m 30s for Postgres", runbook: "docs/runbook.md#vendloopintakeold"}

  - name: a topic falls behind
    interval: 1m
    input_series:
      - series: 'vendloop_outbox_oldest_seconds{job="vendloop", instance="a", topic="paid"}'
        values: 200x9 600x9
      - series: 'vendloop_outbox_oldest_seconds{job="vendloop", instance="b", topic="paid"}'
        values: 200x9 600x9
    alert_rule_test:
      - {alertname: VendloopOutboxOld, eval_time: 14m, exp_alerts: []}
      - alertname: VendloopOutboxOld
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: vendloop, severity: warning, topic: paid, queue: paid}
            exp_annotations: {summary: "A message on paid has waited 10m 0s", runbook: "docs/runbook.md#vendloopoutboxold"}

  - name: messages stay parked
    interval: 1m
    input_series:
      - series: 'vendloop_outbox_parked{job="vendloop", instance="a", topic="paid"}'
        values: 0x9 2x19
      - series: 'vendloop_outbox_parked{job="vendloop", instance="b", topic="paid"}'
        values: 0x9 2x19
    alert_rule_test:
      - {alertname: VendloopOutboxParked, eval_time: 24m, exp_alerts: []}
      - alertname: VendloopOutboxParked
        eval_time: 25m
        exp_alerts:
          - exp_labels: {job: vendloop, severity: warning, topic: paid, queue: paid}
            exp_annotations: {summary: "Messages parked on paid: 2", runbook: "docs/runbook.md#vendloopoutboxparked"}

  - name: refunds fail
    interval: 1m
    input_series:
      - series: 'vendloop_refunds_unsettled{job="vendloop", instance="a", state="failed"}'
        values: 0x9 2x9
      - series: 'vendloop_refunds_unsettled{job="vendloop", instance="b", state="failed"}'
        values: 0x9 2x9
      - series: 'vendloop_refunds_unsettled{job="vendloop", instance="a", state="pending"}'
        values: 7x19
    alert_rule_test:
      - {alertname: VendloopRefundsFailed, eval_time: 14m, exp_alerts: []}
      - alertname: VendloopRefundsFailed
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: vendloop, severity: warning}
            exp_annotations: {summary: "Failed refunds that are still owed: 2", runbook: "docs/runbook.md#vendlooprefundsfailed"}

  - name: one provider's callbacks are refused
    interval: 1m
    input_series:
      - series: 'vendloop_callbacks_total{job="vendloop", instance="a", provider="stripe", result="forged"}'
        values: 0+2x20
      - series: 'vendloop_callbacks_total{job="vendloop", instance="a", provider="stripe", result="stored"}'
        values: 0x20
      - series: 'vendloop_callbacks_total{job="vendloop", instance="a", provider="wechat", result="forged"}'
        values: 0+2x20
      - series: 'vendloop_callbacks_total{job="vendloop", instance="a", provider="wechat", result="stored"}'
        values: 0+50x20
    alert_rule_test:
      - {alertname: VendloopCallbacksRefused, eval_time: 5m, exp_alerts: []}
      - alertname: VendloopCallbacksRefused
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: vendloop, provider: stripe, severity: warning}
            exp_annotations: {summary: "Most of stripe's callbacks are refused; run vendloop doctor", runbook: "docs/runbook.md#vendloopcallbacksrefused"}

  - name: critical findings stay open
    interval: 1m
    input_series:
      - series: 'vendloop_findings_open{job="vendloop", instance="a", check="ledger_balance", severity="critical"}'
        values: _x10 2x39
      - series: 'vendloop_findings_open{job="vendloop", instance="b", check="ledger_balance", severity="critical"}'
        values: _x10 2x39
      - series: 'vendloop_findings_open{job="vendloop", instance="a", check="latency", severity="info"}'
        values: 7x49
    alert_rule_test:
      - {alertname: VendloopCriticalFindingsLinger, eval_time: 39m, exp_alerts: []}
      - alertname: VendloopCriticalFindingsLinger
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: vendloop, severity: warning, check: ledger_balance}
            exp_annotations: {summary: "ledger_balance has had critical findings for 30 minutes, now 2", runbook: "docs/runbook.md#vendloopcriticalfindingslinger"}

  - name: nobody comes
    interval: 1m
    input_series:
      - series: 'vendloop_findings_needing_person{job="vendloop", instance="a"}'
        values: 0x9 2x39
      - series: 'vendloop_findings_needing_person{job="vendloop", instance="b"}'
        values: 0x9 2x39
    alert_rule_test:
      - {alertname: VendloopPersonNeeded, eval_time: 39m, exp_alerts: []}
      - alertname: VendloopPersonNeeded
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: vendloop, severity: warning}
            exp_annotations: {summary: "Findings that wait for a person: 2", runbook: "docs/runbook.md#vendlooppersonneeded"}

  - name: tasks fail
    interval: 1m
    input_series:
      - series: 'vendloop_compensation_tasks{job="vendloop", instance="a", state="failed"}'
        values: 0x9 2x9
      - series: 'vendloop_compensation_tasks{job="vendloop", instance="b", state="failed"}'
        values: 0x9 2x9
      - series: 'vendloop_compensation_tasks{job="vendloop", instance="a", state="pending"}'
        values: 7x19
    alert_rule_test:
      - {alertname: VendloopCompensationFailed, eval_time: 14m, exp_alerts: []}
      - alertname: VendloopCompensationFailed
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: vendloop, severity: warning}
            exp_annotations: {summary: "Failed compensation tasks: 2", runbook: "docs/runbook.md#vendloopcompensationfailed"}

  - name: tasks wait for review
    interval: 1m
    input_series:
      - series: 'vendloop_compensation_tasks{job="vendloop", instance="a", state="review"}'
        values: 0x9 2x69
      - series: 'vendloop_compensation_tasks{job="vendloop", instance="b", state="review"}'
        values: 0x9 2x69
      - series: 'vendloop_compensation_tasks{job="vendloop", instance="a", state="failed"}'
        values: 7x79
    alert_rule_test:
      - {alertname: VendloopCompensationWaiting, eval_time: 69m, exp_alerts: []}
      - alertname: VendloopCompensationWaiting
        eval_time: 70m
        exp_alerts:
          - exp_labels: {job: vendloop, severity: warning, state: review}
            exp_annotations: {summary: "Compensation tasks have been in state review for an hour, now 2", runbook: "docs/runbook.md#vendloopcompensationwaiting"}

  - name: one bad pass, then many
    interval: 1m
    input_series:
      - series: 'vendloop_reconcile_deviation_rate{job="vendloop", instance="a"}'
        values: 0.03x9 1 0.03x19 0.25x29
      - series: 'vendloop_reconcile_deviation_rate{job="vendloop", instance="b"}'
        values: 0.03x9 1 0.03x19 0.25x29
    alert_rule_test:
      - {alertname: VendloopDeviationRateHigh, eval_time: 30m, exp_alerts: []}
      - alertname: VendloopDeviationRateHigh
        eval_time: 55m
        exp_alerts:
          - exp_labels: {job: vendloop, severity: warning}
            exp_annotations: {summary: "25% of the slots and orders checked have something wrong", runbook: "docs/runbook.md#vendloopdeviationratehigh"}

  - name: one pass fails, then all
    interval: 1m
    input_series:
      - series: 'vendloop_reconcile_pass_failed{job="vendloop", instance="a"}'
        values: 1 0x8 1x9
      - series: 'vendloop_reconcile_pass_failed{job="vendloop", instance="b"}'
        values: 1 0x8 1x9
    alert_rule_test:
      - {alertname: VendloopReconcileFailing, eval_time: 14m, exp_alerts: []}
      - alertname: VendloopReconcileFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: vendloop, severity: warning}
            exp_annotations: {summary: "Reconciliation cannot run all its checks", runbook: "docs/runbook.md#vendloopreconcilefailing"}

  - name: recent passes stop
    interval: 1m
    input_series:
      - series: 'up{job="vendloop", instance="a"}'
        values: 1x29
      - series: 'vendloop_reconcile_pass_started_timestamp_seconds{job="vendloop", instance="a", scope="recent"}'
        values: 0+60x10 600x18
      - series: 'vendloop_reconcile_pass_started_timestamp_seconds{job="vendloop", instance="a", scope="full"}'
        values: 0+60x29
    alert_rule_test:
      - {alertname: VendloopReconcileStalled, eval_time: 16m, exp_alerts: []}
      - alertname: VendloopReconcileStalled
        eval_time: 17m
        exp_alerts:
          - exp_labels: {job: vendloop, severity: critical}
            exp_annotations: {summary: "Reconciliation has stopped, so nothing is being checked or repaired", runbook: "docs/runbook.md#vendloopreconcilestalled"}

  - name: no recent pass has ever run
    interval: 1m
    input_series:
      - series: 'up{job="vendloop", instance="a"}'
        values: 1x9 0x9
    alert_rule_test:
      - alertname: VendloopReconcileStalled
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: vendloop, severity: critical}
            exp_annotations: {summary: "Reconciliation has stopped, so nothing is being checked or repaired", runbook: "docs/runbook.md#vendloopreconcilestalled"}
      - {alertname: VendloopReconcileStalled, eval_time: 19m, exp_alerts: []}

  - name: full passes stop after the second
    interval: 1m
    input_series:
      - series: 'up{job="vendloop", instance="a"}'
        values: 1x219
      - series: 'vendloop_reconcile_pass_started_timestamp_seconds{job="vendloop", instance="a", scope="full"}'
        values: 0x59 3600x159
      - series: 'vendloop_reconcile_pass_started_timestamp_seconds{job="vendloop", instance="a", scope="recent"}'
        values: 0+60x219
    alert_rule_test:
      - {alertname: VendloopFullReconcileOverdue, eval_time: 209m, exp_alerts: []}
      - alertname: VendloopFullReconcileOverdue
        eval_time: 210m
        exp_alerts:
          - exp_labels: {job: vendloop, severity: warning}
            exp_annotations: {summary: "The hourly full reconciliation is overdue", runbook: "docs/runbook.md#vendloopfullreconcileoverdue"}

  - name: no full pass has ever run
    interval: 1m
    input_series:
      - series: 'up{job="vendloop", instance="a"}'
        values: 1x99 0x9
    alert_rule_test:
      - alertname: VendloopFullReconcileOverdue
        eval_time: 90m
        exp_alerts:
          - exp_labels: {job: vendloop, severity: warning}
            exp_annotations: {summary: "The hourly full reconciliation is overdue", runbook: "docs/runbook.md#vendloopfullreconcileoverdue"}
      - {alertname: VendloopFullReconcileOverdue, eval_time: 109m, exp_alerts: []}
