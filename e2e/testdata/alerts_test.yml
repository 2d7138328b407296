# Each case has a node with every trouble of one group of rules, and neighbours that must raise no alert.
rule_files: [../../packaging/monitoring/alerts.yml]
evaluation_interval: 1m
tests:
  - name: nodes
    interval: 1m
    input_series:
      - {series: 'leveret_build_info{instance="gone"}', values: 1 1 stale}
      - {series: 'up{instance="gone"}', values: 1 1 0x30}

      - {series: 'leveret_build_info{instance="bad"}', values: 1x30}
      - {series: 'rabbitmq_alarms_memory_used_watermark{instance="bad"}', values: 0x28 1 0}
      - {series: 'rabbitmq_alarms_free_disk_space_watermark{instance="bad"}', values: 1x30}
      - {series: 'leveret_disk_failed{instance="bad"}', values: 1x30}
      - {series: 'leveret_damaged_objects{instance="bad"}', values: 2x30}
      - {series: 'leveret_memory_live_bytes{instance="bad"}', values: 90x30}
      - {series: 'rabbitmq_resident_memory_limit_bytes{instance="bad"}', values: 100x30}
      - {series: 'rabbitmq_disk_space_available_bytes{instance="bad"}', values: 10000-100x30}
      - {series: 'rabbitmq_disk_space_available_limit_bytes{instance="bad"}', values: 100x30}
      - {series: 'rabbitmq_process_open_fds{instance="bad"}', values: 800x30}
      - {series: 'rabbitmq_process_max_fds{instance="bad"}', values: 1024x30}
      - {series: 'leveret_journal_sync_duration_seconds_bucket{instance="bad", le="0.8"}', values: 0+90x30}
      - {series: 'leveret_journal_sync_duration_seconds_bucket{instance="bad", le="+Inf"}', values: 0+100x30}

      - {series: 'leveret_build_info{instance="low"}', values: 1x30}
      - {series: 'rabbitmq_disk_space_available_bytes{instance="low"}', values: 150x30}
      - {series: 'rabbitmq_disk_space_available_limit_bytes{instance="low"}', values: 100x30}

      - {series: 'leveret_build_info{instance="good"}', values: 1x30}
      - {series: 'up{instance="good"}', values: 1x28 0 0}
      - {series: 'leveret_memory_live_bytes{instance="good"}', values: 50x25 90x5}
      - {series: 'rabbitmq_resident_memory_limit_bytes{instance="good"}', values: 100x30}
      - {series: 'rabbitmq_disk_space_available_bytes{instance="good"}', values: 10000-1x30}
      - {series: 'rabbitmq_disk_space_available_limit_bytes{instance="good"}', values: 100x30}

      - {series: 'up{instance="rabbitmq"}', values: 0x30}
      - {series: 'rabbitmq_alarms_memory_used_watermark{instance="rabbitmq"}', values: 1x30}
      - {series: 'rabbitmq_alarms_free_disk_space_watermark{instance="rabbitmq"}', values: 1x30}
    promql_expr_test:
      - expr: &firing count by (alertname, instance, queue, member) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {value: 1, labels: '{alertname="LeveretDown", instance="gone"}'}
          - {value: 1, labels: '{alertname="LeveretMemoryAlarm", instance="bad"}'}
          - {value: 1, labels: '{alertname="LeveretDiskAlarm", instance="bad"}'}
          - {value: 1, labels: '{alertname="LeveretDiskFailed", instance="bad"}'}
          - {value: 1, labels: '{alertname="LeveretDamagedMessages", instance="bad"}'}
          - {value: 1, labels: '{alertname="LeveretMemoryHigh", instance="bad"}'}
          - {value: 1, labels: '{alertname="LeveretDiskFilling", instance="bad"}'}
          - {value: 1, labels: '{alertname="LeveretDiskFilling", instance="low"}'}
          - {value: 1, labels: '{alertname="LeveretFileDescriptorsHigh", instance="bad"}'}
          - {value: 1, labels: '{alertname="LeveretSlowSyncs", instance="bad"}'}

  - name: messages
    interval: 1m
    input_series:
      - {series: 'leveret_build_info{instance="bad"}', values: 1x30}
      - {series: 'leveret_messages_dropped_total{instance="bad", cause="no_exchange"}', values: 0x28 1 1}
      - {series: 'rabbitmq_global_messages_unroutable_dropped_total{instance="bad"}', values: 0x28 1 1}
      - {series: 'rabbitmq_connections_opened_total{instance="bad"}', values: 0+6000x30}

      - {series: 'rabbitmq_queue_messages_ready{instance="bad", queue="forgotten"}', values: 5x30}
      - {series: 'rabbitmq_queue_consumers{instance="bad", queue="forgotten"}', values: 0x30}
      - {series: 'rabbitmq_queue_messages_acked_total{instance="bad", queue="forgotten"}', values: 9x30}
      - {series: 'leveret_queue_oldest_message_age_seconds{instance="bad", queue="forgotten"}', values: 0+60x30}

      - {series: 'rabbitmq_queue_messages_ready{instance="bad", queue="stream"}', values: 5x30}
      - {series: 'rabbitmq_queue_consumers{instance="bad", queue="stream"}', values: 0x30}
      - {series: 'rabbitmq_queue_messages_acked_total{instance="bad", queue="stream"}', values: 9x30}
      - {series: 'leveret_stream_next_offset{instance="bad", queue="stream"}', values: 5x30}

      - {series: 'rabbitmq_queue_consumers{instance="bad", queue="slow"}', values: 1x30}
      - {series: 'leveret_queue_oldest_message_age_seconds{instance="bad", queue="slow"}', values: 0+60x30}

      - {series: 'rabbitmq_queue_messages_ready{instance="bad", queue="pulled"}', values: 5x30}
      - {series: 'rabbitmq_queue_consumers{instance="bad", queue="pulled"}', values: 0x30}
      - {series: 'rabbitmq_queue_messages_acked_total{instance="bad", queue="pulled"}', values: 0+5x30}

      - {series: 'leveret_build_info{instance="summed"}', values: 1x30}
      - {series: 'leveret_messages_dropped_total{instance="summed", cause="no_exchange"}', values: 7x30}
      - {series: 'leveret_messages_dropped_total{instance="summed", cause="expired"}', values: 0+7x30}
      - {series: 'rabbitmq_queue_consumers{instance="summed"}', values: 1x30}
      - {series: 'leveret_queue_oldest_message_age_seconds{instance="summed"}', values: 0+60x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {value: 1, labels: '{alertname="LeveretMessagesDropped", instance="bad"}'}
          - {value: 1, labels: '{alertname="LeveretUnroutableMessages", instance="bad"}'}
          - {value: 1, labels: '{alertname="LeveretConnectionChurn", instance="bad"}'}
          - {value: 1, labels: '{alertname="LeveretQueueHasNoConsumers", instance="bad", queue="forgotten"}'}
          - {value: 1, labels: '{alertname="LeveretQueueBehind", instance="bad", queue="slow"}'}

  - name: clusters
    interval: 1m
    input_series:
      - {series: 'leveret_cluster_is_leader{instance="leader"}', values: 1x30}
      - {series: 'leveret_cluster_member_ready{instance="leader", member="a"}', values: 1x30}
      - {series: 'leveret_cluster_member_ready{instance="leader", member="b"}', values: 1x30}
      - {series: 'leveret_cluster_member_ready{instance="leader", member="c"}', values: 0x30}
      - {series: 'leveret_cluster_spare_voters{instance="leader"}', values: 0x30}
      - {series: 'leveret_cluster_term{instance="leader"}', values: 1+1x30}

      - {series: 'leveret_cluster_has_leader{instance="apart"}', values: 0x30}
      - {series: 'leveret_cluster_is_leader{instance="apart"}', values: 0x30}
      - {series: 'leveret_cluster_member_ready{instance="apart", member="a"}', values: 0x30}
      - {series: 'leveret_cluster_member_ready{instance="apart", member="b"}', values: 0x30}
      - {series: 'leveret_cluster_spare_voters{instance="apart"}', values: -2x30}

      - {series: 'leveret_cluster_is_leader{instance="only"}', values: 1x30}
      - {series: 'leveret_cluster_member_ready{instance="only", member="a"}', values: 1x30}
      - {series: 'leveret_cluster_spare_voters{instance="only"}', values: 0x30}
      - {series: 'leveret_cluster_term{instance="only"}', values: 1x25 2 3 4 4 4}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {value: 1, labels: '{alertname="LeveretNoLeader", instance="apart"}'}
          - {value: 1, labels: '{alertname="LeveretMemberNotReady", instance="leader", member="c"}'}
          - {value: 1, labels: '{alertname="LeveretNoSpareVoter", instance="leader"}'}
          - {value: 1, labels: '{alertname="LeveretFrequentElections", instance="leader"}'}
