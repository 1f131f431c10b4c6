# Rules for Prometheus's JMX exporter. To keep rules that you have, put these before them.
rules:
  - pattern: 'io.lockstep<type=sink, connector="?(.+?)"?, task=(\d+), name=stage_microseconds, stage=(\w+)><>Count'
    name: lockstep_stage_seconds_total
    type: COUNTER
    valueFactor: 0.000001
    labels: {connector: $1, task: $2, stage: $3}
  - pattern: 'io.lockstep<type=sink, connector="?(.+?)"?, task=(\d+), name=commit_wait_microseconds><>Count'
    name: lockstep_commit_wait_seconds_total
    type: COUNTER
    valueFactor: 0.000001
    labels: {connector: $1, task: $2}
  - pattern: 'io.lockstep<type=sink, connector="?(.+?)"?, task=(\d+), name=conflicts, kind=(\w+)><>Count'
    name: lockstep_conflicts_total
    type: COUNTER
    labels: {connector: $1, task: $2, kind: $3}
  - pattern: 'io.lockstep<type=sink, connector="?(.+?)"?, task=(\d+), name=speculations, outcome=(\w+)><>Count'
    name: lockstep_speculations_total
    type: COUNTER
    labels: {connector: $1, task: $2, outcome: $3}
  - pattern: 'io.lockstep<type=sink, connector="?(.+?)"?, task=(\d+), name=table_problem, table="(.+)"><>Value'
    name: lockstep_table_problem
    type: GAUGE
    labels: {connector: $1, task: $2, table: $3}
  - pattern: 'io.lockstep<type=sink, connector="?(.+?)"?, task=(\d+), name=(\w+)><>Count'
    name: lockstep_$3_total
    type: COUNTER
    labels: {connector: $1, task: $2}
  - pattern: 'io.lockstep<type=sink, connector="?(.+?)"?, task=(\d+), name=(\w+)><>Value'
    name: lockstep_$3
    type: GAUGE
    labels: {connector: $1, task: $2}

  - pattern: 'io.lockstep<type=source, connector="?(.+?)"?, task=(\d+), name=(\w+)><>Count'
    name: lockstep_source_$3_total
    type: COUNTER
    labels: {connector: $1, task: $2}
  - pattern: 'io.lockstep<type=source, connector="?(.+?)"?, task=(\d+), name=(\w+)><>Value'
    name: lockstep_source_$3
    type: GAUGE
    labels: {connector: $1, task: $2}

  # Debezium's names for some of the source's figures.
  - pattern: 'debezium.postgres<type=connector-metrics, context=(\w+), server=([^,>]+)[^>]*><>(\w+)'
    name: debezium_metrics_$3
    type: GAUGE
    labels: {plugin: postgres, context: $1, name: $2}

  # Connect's own. A task that has failed has no metrics but this status.
  - pattern: 'kafka.connect<type=connector-task-metrics, connector="?(.+?)"?, task=(\d+)><>status: (\w+)'
    name: kafka_connect_connector_task_status
    type: GAUGE
    value: 1
    labels: {connector: $1, task: $2, status: $3}
  - pattern: 'kafka.connect<type=source-task-metrics, connector="?(.+?)"?, task=(\d+)><>source-record-write-total'
    name: kafka_connect_source_record_write_total
    type: COUNTER
    labels: {connector: $1, task: $2}
