# Prometheus alert rules. They tell deployments apart by the labels job, namespace and app, of which one is enough.
# Test a change with: promtool test rules deploy/alerts_test.yaml
groups:
  - name: eep-stream
    rules:
      - alert: EepStreamNotRunning
        # The last part is for a deployment that has vanished while another is still scraped.
        expr: >-
          absent(eep_kafka_up) or sum by (job, namespace, app) (eep_partitions_owned) == 0
          or (
            max by (job, namespace, app) (max_over_time(eep_kafka_up[1d])) unless max by (job, namespace, app) (eep_kafka_up)
          ) and on () count(eep_kafka_up)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No processor is reading events. Check that one runs, and read its log.

      - alert: EepStreamKafkaUnreachable
        expr: eep_kafka_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach Kafka. Its log names the cause; it goes on by itself."

      - alert: EepStreamEventsLost
        expr: >-
          sum by (job, namespace, app) (increase(eep_gaps_total[15m])) > 0
          or sum by (job, namespace, app) (increase(eep_truncations_total[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Kafka removed events before they were delivered. The log and each subscription's gaps say which.

      - alert: EepStreamStalled
        expr: max by (job, namespace, app, instance, reason) (eep_stall_seconds{reason!~"batch_filling|challenge|endpoint_failing|endpoint_slow|handover|rate_limit|retry_after"}) > 120
        labels: {severity: critical}
        annotations:
          summary: "Events have waited for over two minutes in {{ $labels.instance }} ({{ $labels.reason }}). Its log gives the cause and the fix."

      - alert: EepStreamSubscribersWaiting
        # Not rate_limit: a subscription may be held to its own rate for as long as it likes.
        expr: max by (job, namespace, app, reason) (eep_stall_seconds{reason=~"batch_filling|challenge|endpoint_failing|endpoint_slow|handover|retry_after"}) > 3600
        labels: {severity: info}
        annotations:
          summary: "A subscriber's events have waited for over an hour ({{ $labels.reason }}). The log names the subscriptions."

      - alert: EepStreamHeadLagHigh
        expr: sum by (job, namespace, app) (max by (job, namespace, app, topic, partition) (eep_head_lag_events)) > 100000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The processors read slower than events arrive. Add processors, up to one for each partition.

      - alert: EepStreamCommitsFailing
        expr: increase(eep_commit_failures_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot save its positions, so a crash would repeat more events. Read its log."

      - alert: EepStreamMostRequestsFailing
        expr: >-
          sum by (job, namespace, app) (rate(eep_requests_total{outcome=~"failed|undeliverable"}[10m]))
          / sum by (job, namespace, app) (rate(eep_requests_total[10m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Most requests fail. If many subscriptions are failing, check DNS, the proxy and egress rules.

      - alert: EepStreamSubscriptionsPaused
        # Every processor counts all subscriptions, hence max.
        expr: >-
          max by (job, namespace, app) (eep_subscriptions{status="paused"})
          > max by (job, namespace, app) (eep_subscriptions{status="paused"} offset 1h)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: More subscriptions are paused than an hour ago. Resume them before retention removes their events.

      - alert: EepStreamDeadLetters
        # A code's series may first appear with its first dead letter, which increase() would miss.
        expr: >-
          sum by (job, namespace, app, code) (increase(eep_events_dead_lettered_total[15m])) > 0
          or sum by (job, namespace, app, code) (eep_events_dead_lettered_total unless eep_events_dead_lettered_total offset 15m) > 0
        labels: {severity: warning}
        annotations:
          summary: "Events became dead letters ({{ $labels.code }}). See eep-stream dead-letters list."

      - alert: EepStreamBufferFull
        expr: eep_buffer_bytes / eep_buffer_limit_bytes > 0.7
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "The buffer of {{ $labels.instance }} stays full, so slow subscribers cost re-reads. Raise --max-buffer-bytes."

      - alert: EepStreamDeliveryLogDropping
        expr: increase(eep_delivery_log_dropped_total[15m]) > 0
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} dropped entries of the delivery log. Deliveries are not affected."
