# promtool test rules deploy/alerts_test.yaml
# Each test has a time at which its alert is silent and one at which it fires.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: every processor is gone
    interval: 1m
    input_series:
      - {series: 'eep_kafka_up{job="eep", instance="a"}', values: 1x10 stale}
      - {series: 'eep_partitions_owned{job="eep", instance="a"}', values: 8x10 stale}
    alert_rule_test:
      - {alertname: EepStreamNotRunning, eval_time: 14m}
      - alertname: EepStreamNotRunning
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No processor is reading events. Check that one runs, and read its log.

  - name: the processors own nothing; one standing by is fine
    interval: 1m
    input_series:
      - {series: 'eep_kafka_up{job="eep", instance="a"}', values: 1x30}
      - {series: 'eep_partitions_owned{job="eep", instance="a"}', values: 8x10 0x20}
      - {series: 'eep_partitions_owned{job="eep", instance="b"}', values: 0x30}
    alert_rule_test:
      - {alertname: EepStreamNotRunning, eval_time: 10m}
      - alertname: EepStreamNotRunning
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: critical, job: eep}
            exp_annotations:
              summary: No processor is reading events. Check that one runs, and read its log.

  - name: one of two deployments under the same job is gone
    interval: 1m
    input_series:
      - {series: 'eep_kafka_up{job="pods", namespace="orders", instance="a"}', values: 1x10 stale}
      - {series: 'eep_kafka_up{job="pods", namespace="billing", instance="b"}', values: 1x30}
    alert_rule_test:
      - {alertname: EepStreamNotRunning, eval_time: 14m}
      - alertname: EepStreamNotRunning
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: critical, job: pods, namespace: orders}
            exp_annotations:
              summary: No processor is reading events. Check that one runs, and read its log.

  - name: Kafka stays away; a blip is fine
    interval: 1m
    input_series:
      - {series: 'eep_kafka_up{job="eep", instance="a"}', values: 1 0 1 1 0x10}
    alert_rule_test:
      - {alertname: EepStreamKafkaUnreachable, eval_time: 3m}
      - alertname: EepStreamKafkaUnreachable
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, job: eep, instance: a}
            exp_annotations:
              summary: a cannot reach Kafka. Its log names the cause; it goes on by itself.

  - name: a stall is the operator's at once, and a failing endpoint only after long, and a rate never
    interval: 1m
    input_series:
      - {series: 'eep_stall_seconds{job="eep", instance="a", reason="dead_letters"}', values: 0+60x5 0x70}
      - {series: 'eep_stall_seconds{job="eep", instance="a", reason="endpoint_failing"}', values: 0+60x75}
      - {series: 'eep_stall_seconds{job="eep", instance="a", reason="rate_limit"}', values: 0+60x75}
    alert_rule_test:
      - {alertname: EepStreamStalled, eval_time: 2m}
      - alertname: EepStreamStalled
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, job: eep, instance: a, reason: dead_letters}
            exp_annotations:
              summary: Events have waited for over two minutes in a (dead_letters). Its log gives the cause and the fix.
      - {alertname: EepStreamSubscribersWaiting, eval_time: 50m}
      - alertname: EepStreamSubscribersWaiting
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: info, job: eep, reason: endpoint_failing}
            exp_annotations:
              summary: A subscriber's events have waited for over an hour (endpoint_failing). The log names the subscriptions.

  - name: a retention gap
    interval: 1m
    input_series:
      - {series: 'eep_gaps_total{job="eep", instance="a"}', values: 0x10 1x10}
    alert_rule_test:
      - {alertname: EepStreamEventsLost, eval_time: 9m}
      - alertname: EepStreamEventsLost
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, job: eep}
            exp_annotations:
              summary: Kafka removed events before they were delivered. The log and each subscription's gaps say which.

  - name: a truncation
    interval: 1m
    input_series:
      - {series: 'eep_gaps_total{job="eep", instance="a"}', values: 0x20}
      - {series: 'eep_truncations_total{job="eep", instance="a"}', values: 0x10 1x10}
    alert_rule_test:
      - {alertname: EepStreamEventsLost, eval_time: 9m}
      - alertname: EepStreamEventsLost
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, job: eep}
            exp_annotations:
              summary: Kafka removed events before they were delivered. The log and each subscription's gaps say which.

  - name: head lag; a partition reported by two processors counts once
    interval: 1m
    input_series:
      - {series: 'eep_head_lag_events{job="eep", instance="a", partition="0"}', values: 60000x40}
      - {series: 'eep_head_lag_events{job="eep", instance="b", partition="0"}', values: 60000x40}
      - {series: 'eep_head_lag_events{job="eep", instance="b", partition="1"}', values: 0x19 60000x20}
    alert_rule_test:
      - {alertname: EepStreamHeadLagHigh, eval_time: 19m}
      - alertname: EepStreamHeadLagHigh
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning, job: eep}
            exp_annotations:
              summary: The processors read slower than events arrive. Add processors, up to one for each partition.

  - name: commits go on failing; one failure is fine
    interval: 1m
    input_series:
      - {series: 'eep_commit_failures_total{job="eep", instance="a"}', values: 0 1x18 2+5x20}
    alert_rule_test:
      - {alertname: EepStreamCommitsFailing, eval_time: 12m}
      - alertname: EepStreamCommitsFailing
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, job: eep, instance: a}
            exp_annotations:
              summary: a cannot save its positions, so a crash would repeat more events. Read its log.

  - name: most requests fail; a few are fine
    interval: 1m
    input_series:
      - {series: 'eep_requests_total{job="eep", instance="a", outcome="delivered"}', values: 0+100x30 3000x40}
      - {series: 'eep_requests_total{job="eep", instance="a", outcome="failed"}', values: 0+10x71}
    alert_rule_test:
      - {alertname: EepStreamMostRequestsFailing, eval_time: 30m}
      - alertname: EepStreamMostRequestsFailing
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning, job: eep}
            exp_annotations:
              summary: Most requests fail. If many subscriptions are failing, check DNS, the proxy and egress rules.

  - name: one more is paused; a second processor changes nothing
    interval: 1m
    input_series:
      - {series: 'eep_subscriptions{job="eep", instance="a", status="paused"}', values: 2x79 3x20}
      - {series: 'eep_subscriptions{job="eep", instance="b", status="paused"}', values: _x60 2x19 3x20}
    alert_rule_test:
      - {alertname: EepStreamSubscriptionsPaused, eval_time: 79m}
      - alertname: EepStreamSubscriptionsPaused
        eval_time: 90m
        exp_alerts:
          - exp_labels: {severity: warning, job: eep}
            exp_annotations:
              summary: More subscriptions are paused than an hour ago. Resume them before retention removes their events.

  - name: the first dead letter of a code
    interval: 1m
    input_series:
      - {series: 'eep_events_dead_lettered_total{job="eep", instance="a", code="invalid_json"}', values: 1x40}
    alert_rule_test:
      - {alertname: EepStreamDeadLetters, eval_time: 30m}
      - alertname: EepStreamDeadLetters
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: eep, code: invalid_json}
            exp_annotations:
              summary: Events became dead letters (invalid_json). See eep-stream dead-letters list.

  - name: a later dead letter
    interval: 1m
    input_series:
      - {series: 'eep_events_dead_lettered_total{job="eep", instance="a", code="invalid_json"}', values: 1x30 2x10}
    alert_rule_test:
      - {alertname: EepStreamDeadLetters, eval_time: 30m}
      - alertname: EepStreamDeadLetters
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, job: eep, code: invalid_json}
            exp_annotations:
              summary: Events became dead letters (invalid_json). See eep-stream dead-letters list.

  - name: the buffer stays full
    interval: 1m
    input_series:
      - {series: 'eep_buffer_bytes{job="eep", instance="a"}', values: 95x40}
      - {series: 'eep_buffer_limit_bytes{job="eep", instance="a"}', values: 100x40}
    alert_rule_test:
      - {alertname: EepStreamBufferFull, eval_time: 20m}
      - alertname: EepStreamBufferFull
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: info, job: eep, instance: a}
            exp_annotations:
              summary: The buffer of a stays full, so slow subscribers cost re-reads. Raise --max-buffer-bytes.

  - name: the delivery log drops entries
    interval: 1m
    input_series:
      - {series: 'eep_delivery_log_dropped_total{job="eep", instance="a"}', values: 0x10 50x10}
    alert_rule_test:
      - {alertname: EepStreamDeliveryLogDropping, eval_time: 9m}
      - alertname: EepStreamDeliveryLogDropping
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: info, job: eep, instance: a}
            exp_annotations:
              summary: a dropped entries of the delivery log. Deliveries are not affected.
