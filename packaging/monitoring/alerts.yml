# Prometheus alert rules for Leveret, on one node or a cluster. docs/guides/monitoring.md describes them.
#
# They need no particular job name. A rule that reads one of RabbitMQ's series also asks for
# leveret_build_info, so that it leaves a real RabbitMQ in the same Prometheus alone.
groups:
  - name: leveret-node
    rules:
      - alert: LeveretDown
        expr: up == 0 and on (job, instance) max_over_time(leveret_build_info[1d])
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: Prometheus cannot scrape {{ $labels.instance }}.
          description: Check that the node is running, and read its log.

      # An alarm may come and go between two evaluations, so these two look back.
      - alert: LeveretMemoryAlarm
        expr: max_over_time(rabbitmq_alarms_memory_used_watermark[2m]) == 1 and on (job, instance) leveret_build_info
        labels:
          severity: critical
        annotations:
          summary: Publishing is blocked, because {{ $labels.instance }} is low on memory.
          description: Let consumers catch up, delete queues and bindings that are not needed, or raise --memory-limit.

      - alert: LeveretDiskAlarm
        expr: max_over_time(rabbitmq_alarms_free_disk_space_watermark[2m]) == 1 and on (job, instance) leveret_build_info
        labels:
          severity: critical
        annotations:
          summary: Publishing is blocked, because {{ $labels.instance }} or a majority of its cluster is low on disk.
          description: Consume or purge the longest queues, or make room on the disk.

      - alert: LeveretDiskFailed
        expr: leveret_disk_failed == 1
        labels:
          severity: critical
        annotations:
          summary: A sync failed on {{ $labels.instance }}, and it stores nothing more.
          description: Check the disk, and then restart the node.

      - alert: LeveretDamagedMessages
        expr: leveret_damaged_objects > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $value }} queues or exchanges on {{ $labels.instance }} hold messages that cannot be read."
          description: "'leveret status' names them. The messages behind the damage wait until it is set aside."

      - alert: LeveretMemoryHigh
        expr: leveret_memory_live_bytes / rabbitmq_resident_memory_limit_bytes > 0.85
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of the memory at which publishing is blocked."
          description: Look for a growing number of queues, connections or unacked messages, or raise --memory-limit.

      # A follower has no alarm of its own, so this is the only rule that sees its disk.
      - alert: LeveretDiskFilling
        expr: |
          (
            rabbitmq_disk_space_available_bytes < 2 * rabbitmq_disk_space_available_limit_bytes
            or predict_linear(rabbitmq_disk_space_available_bytes[1h], 4 * 3600) < rabbitmq_disk_space_available_limit_bytes
          ) and on (job, instance) leveret_build_info
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The disk of {{ $labels.instance }} is near its limit, or will reach it within four hours.
          description: Find the queues that are growing, or make room on the disk.

      - alert: LeveretFileDescriptorsHigh
        expr: rabbitmq_process_open_fds / rabbitmq_process_max_fds > 0.7 and on (job, instance) leveret_build_info
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of its file descriptors."
          description: Look for a client that leaks connections, or raise the limit on open files.

      - alert: LeveretSlowSyncs
        expr: histogram_quantile(0.99, rate(leveret_journal_sync_duration_seconds_bucket[5m])) > 0.5
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: One sync in a hundred on {{ $labels.instance }} takes {{ $value | humanizeDuration }} or more.
          description: Confirms wait for these. Check the disk, and what else uses it.

  - name: leveret-messages
    rules:
      # The causes that are left out are those that a client or a queue's arguments ask for.
      - alert: LeveretMessagesDropped
        expr: increase(leveret_messages_dropped_total{cause!~"rejected|expired|maxlen"}[5m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "Queues on {{ $labels.instance }} dropped messages, with the cause {{ $labels.cause }}."
          description: They were neither acked nor dead-lettered to a queue. The log names the queues.

      - alert: LeveretUnroutableMessages
        expr: increase(rabbitmq_global_messages_unroutable_dropped_total[5m]) > 0 and on (job, instance) leveret_build_info
        labels:
          severity: warning
        annotations:
          summary: Messages that were published to {{ $labels.instance }} reached no queue, and were dropped.
          description: A binding may be missing. 'leveret route' shows where a message would go.

      - alert: LeveretConnectionChurn
        expr: rate(rabbitmq_connections_opened_total[5m]) > 50 and on (job, instance) leveret_build_info
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Clients open {{ $value | humanize }} connections a second to {{ $labels.instance }}.
          description: One may be failing in a loop, or connecting for each message.

      # These two need --metrics-per-queue. Leave out the queues that are meant to hold messages,
      # such as those of dead letters, with a matcher like queue!~".*[.]dead".
      - alert: LeveretQueueHasNoConsumers
        expr: |
          rabbitmq_queue_messages_ready{queue!=""} > 0
          and rabbitmq_queue_consumers == 0
          and rate(rabbitmq_queue_messages_acked_total[5m]) == 0
          and on (job, instance) leveret_build_info
          unless leveret_stream_next_offset
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The queue {{ $labels.queue }} in {{ $labels.vhost }} has {{ $value }} messages, and nothing takes them.
          description: Check the program that should consume them.

      - alert: LeveretQueueBehind
        expr: leveret_queue_oldest_message_age_seconds{queue!=""} > 900 and rabbitmq_queue_consumers > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A message has waited {{ $value | humanizeDuration }} in the queue {{ $labels.queue }} in {{ $labels.vhost }}.
          description: Its consumers are too slow, or one of them does not ack.

  # Each node reports what it knows of the others. The leader knows the most, so the rules about members ask only it.
  - name: leveret-cluster
    rules:
      - alert: LeveretNoLeader
        expr: leveret_cluster_has_leader == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} knows no leader, so it serves no client."
          description: Its /readyz says which members it cannot reach.

      - alert: LeveretMemberNotReady
        expr: leveret_cluster_member_ready == 0 and on (job, instance) leveret_cluster_is_leader == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The member {{ $labels.member }} is offline, or has not caught up.
          description: "'leveret cluster status' says why."

      - alert: LeveretNoSpareVoter
        expr: |
          leveret_cluster_spare_voters < 1
          and on (job, instance) leveret_cluster_is_leader == 1
          and on (job, instance) count by (job, instance) (leveret_cluster_member_ready) > 1
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: The cluster that {{ $labels.instance }} leads will stop if it loses one more member.
          description: Bring back the members that are not ready before you restart any other.

      - alert: LeveretFrequentElections
        expr: changes(leveret_cluster_term[15m]) > 5 and on (job, instance) leveret_cluster_is_leader == 1
        labels:
          severity: warning
        annotations:
          summary: The cluster that {{ $labels.instance }} leads has had {{ $value }} elections or more in 15 minutes.
          description: Each one closes every connection. Check the network between the members, and their disks.
