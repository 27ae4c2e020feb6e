# Alert rules for Waybill. They expect the scrape job to be called "waybill".
groups:
  - name: waybill
    rules:
      - alert: WaybillDown
        expr: up{job="waybill"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer, or is still recovering. Ask /readyz, and read its log."

      - alert: WaybillDatabaseAway
        expr: waybill_store_available == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot reach PostgreSQL, and confirms nothing. Read its log."

      - alert: WaybillShardDown
        expr: max by (shard) (waybill_cluster_shard_up) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "No node serves the shard {{ $labels.shard }}. Run waybill cluster status."

      - alert: WaybillStopsSenders
        expr: waybill_pressure == 3
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} is out of disk or memory, and takes no messages. Consume some, or make room."

      - alert: WaybillSlowsSenders
        expr: waybill_pressure > 0 < 3
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is short of disk or memory, and slows its senders."

      - alert: WaybillDiskFilling
        expr: predict_linear(waybill_store_free_bytes[1h], 4 * 3600) < 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "At this pace the disk of {{ $labels.instance }} is full within four hours."

      - alert: WaybillDestinationStuck
        expr: waybill_destination_oldest_message_age_seconds{name!="mq.sys.dmq"} > 900 and waybill_destination_paused == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A message has waited over 15 minutes in the {{ $labels.kind }} {{ $labels.name }}. Ask `waybill why`."

      - alert: WaybillOverThreshold
        expr: waybill_over_threshold > 0
        labels: { severity: warning }
        annotations:
          summary: "The {{ $labels.kind }} {{ $labels.name }} has reached its threshold. Ask `waybill why`."

      - alert: WaybillMessagesParked
        expr: waybill_destination_parked_messages > 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "A failed message holds up its unit of order in {{ $labels.name }}. Retry or skip it."

      - alert: WaybillNewDeadMessages
        expr: increase(waybill_destination_received_messages_total{name="mq.sys.dmq"}[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "Messages have moved to mq.sys.dmq on {{ $labels.instance }}."

      - alert: WaybillTransactionsInDoubt
        expr: waybill_oldest_prepared_transaction_age_seconds > 900
        labels: { severity: warning }
        annotations:
          summary: "Prepared transactions on {{ $labels.instance }} are waiting for a decision."

      - alert: WaybillConnectionsNearLimit
        expr: waybill_service_connections / waybill_service_max_connections > 0.9
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The {{ $labels.service }} service of {{ $labels.instance }} is near its maxConnections."

      - alert: WaybillSaturated
        expr: rate(waybill_busy_seconds_total[5m]) > 0.9
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is using all of its one core."
