groups:
  - name: lockstep
    rules:
      - alert: LockstepTaskFailed
        expr: kafka_connect_connector_task_status{status="failed"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.connector }} has stopped."
          description: "lockstep status --connect URL prints the cause and the remedy. While a source is stopped, its slot keeps WAL."

      - alert: LockstepSinkGone
        expr: max by (connector) (max_over_time(lockstep_rows_total[1h])) unless max by (connector) (lockstep_rows_total)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "No worker runs {{ $labels.connector }}."
          description: "Check the workers, and whether the connector was stopped or deleted."

      - alert: LockstepNotFollowing
        expr: lockstep_problems > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Something keeps the target of {{ $labels.connector }} from following."
          description: "lockstep status prints each table, cause and remedy. A large reload counts until it ends."

      - alert: LockstepLagging
        expr: lockstep_lag_seconds > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.connector }} is {{ $value | humanizeDuration }} behind."
          description: "lockstep status names what the sink is waiting for."

      - alert: LockstepSourceDisconnected
        expr: lockstep_source_connected == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.connector }} cannot read its source."
          description: "The worker's log has the cause, after 'Lost the source'. Its slot keeps WAL meanwhile."

      - alert: LockstepSourceLagging
        expr: lockstep_source_lag_seconds > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.connector }} is {{ $value | humanizeDuration }} behind its source."
          description: "If lockstep_source_queued_bytes is high, it waits for Kafka or for its converter."

      - alert: LockstepSlotKeepsWal
        expr: lockstep_source_slot_wal_bytes > 10e9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The slot of {{ $labels.connector }} keeps {{ $value | humanize1024 }}B of WAL."
          description: "A load, a lagging connector or a long transaction holds it. Watch the source's disk."

      - alert: LockstepLosingTheSource
        expr: increase(lockstep_source_retries_total[15m]) > 10
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.connector }} keeps losing its source."
          description: "The worker's log has the cause, after 'Lost the source'."

      - alert: LockstepLosingTheTarget
        expr: increase(lockstep_reconnects_total[5m]) > 10
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.connector }} keeps losing its target."
          description: "The worker's log has the cause, after 'Lost the target'. Nothing is lost while Kafka keeps the records."

      - alert: LockstepConflicts
        expr: increase(lockstep_conflicts_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.connector }} has settled conflicts of the kind {{ $labels.kind }}."
          description: "The table lockstep.conflicts has the rows. Run lockstep verify."

      - alert: LockstepReplaying
        expr: increase(lockstep_replays_total[30m]) > 10
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.connector }} often falls back to one connection."
          description: "Rows depend on each other in a way that their keys do not show. The result is right, but slower."
