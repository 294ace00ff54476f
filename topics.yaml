# The Kafka topics of eep-stream. This file is built into the binary:
# `eep-stream topics apply` creates what it declares and `eep-stream topics check` compares the cluster with it.
# Each name is prefixed with --topic-prefix (default "eep."). Replication is the broker's default.
#
# A state topic must have exactly this partition count and cleanup.policy, or no processor starts.
# Falling short of any other setting is a warning; keeping more, or for longer, is not. Where a broker refuses a
# setting, the topic is created with the nearest value that it allows (see docs/brokers.md).
#
# A topic with a `feature` is optional: where it is missing, unfit or forbidden, that feature is off and all else runs.
topics:
  - name: events
    partitions: 8                         # any number works, and more can be added while running
    config:
      cleanup.policy: delete
      retention.ms: 604800000             # 7 days
      message.timestamp.type: LogAppendTime
      max.message.bytes: 9437184          # an 8 MiB event with its key and headers

  - name: subscriptions
    state: true
    partitions: 1
    config:
      cleanup.policy: compact
      min.compaction.lag.ms: 604800000    # 7 days, so that changes made during an outage are not compacted away unread
      message.timestamp.type: LogAppendTime

  - name: status
    state: true
    partitions: 1
    config:
      cleanup.policy: compact
      min.compaction.lag.ms: 3600000      # 1 hour, so that consumers see every status change
      segment.bytes: 67108864

  - name: checkpoints
    state: true
    partitions: 1
    config:
      cleanup.policy: compact
      max.message.bytes: 16777216
      # Kafka never compacts the active segment, and a starting processor reads the whole topic.
      segment.bytes: 33554432
      segment.ms: 600000

  - name: dead-letters
    partitions: 1
    config:
      cleanup.policy: delete
      retention.ms: 2592000000            # 30 days
      max.message.bytes: 10485760         # the largest events record, plus the dead-letter headers

  - name: deliveries
    partitions: 8
    config:
      cleanup.policy: delete
      retention.ms: 2592000000            # 30 days

  - name: keys
    feature: stored API keys
    state: true
    partitions: 1
    config:
      cleanup.policy: compact

  - name: notices
    feature: notices
    partitions: 1
    config:
      cleanup.policy: delete
      retention.ms: 604800000             # 7 days
      message.timestamp.type: LogAppendTime

  - name: activity
    feature: activity
    partitions: 1
    config:
      cleanup.policy: delete
      retention.ms: 86400000              # 1 day
