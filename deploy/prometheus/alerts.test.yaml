rule_files: [alerts.yaml]
evaluation_interval: 5m

tests:
  - name: worse on both accuracies, or on the error
    interval: 1m
    input_series:
      - {series: 'prequent_publishing{group="g",partition="0",model="m"}', values: 1x40}
      - {series: 'prequent_rolling_rows{group="g",partition="0",model="m"}', values: 1000x40}
      - {series: 'prequent_rolling_score{group="g",partition="0",model="m",measure="accuracy"}', values: 0.6x40}
      - {series: 'prequent_baseline_rolling_score{group="g",partition="0",model="m",measure="accuracy",baseline="last_label"}', values: 0.7x40}
      - {series: 'prequent_rolling_score{group="g",partition="0",model="m",measure="balanced_accuracy"}', values: 0.55x40}
      - {series: 'prequent_baseline_rolling_score{group="g",partition="0",model="m",measure="balanced_accuracy",baseline="last_label"}', values: 0.7x40}
      - {series: 'prequent_publishing{group="g",partition="1",model="m"}', values: 1x40}
      - {series: 'prequent_rolling_rows{group="g",partition="1",model="m"}', values: 1000x40}
      - {series: 'prequent_rolling_score{group="g",partition="1",model="m",measure="mae"}', values: 3x40}
      - {series: 'prequent_baseline_rolling_score{group="g",partition="1",model="m",measure="mae",baseline="last_label"}', values: 2x40}
    alert_rule_test:
      - eval_time: 25m
        alertname: PrequentWorseThanBaseline
        exp_alerts: []
      - eval_time: 35m
        alertname: PrequentWorseThanBaseline
        exp_alerts:
          - exp_labels: {group: g, partition: "0", model: m, severity: warning}
            exp_annotations: {summary: "g: model m is worse than a baseline on partition 0"}
          - exp_labels: {group: g, partition: "1", model: m, severity: warning}
            exp_annotations: {summary: "g: model m is worse than a baseline on partition 1"}

  - name: a model that catches a rare class, a good regression, a challenger and a short window are let be
    interval: 1m
    input_series:
      - {series: 'prequent_publishing{group="g",partition="0",model="m"}', values: 1x40}
      - {series: 'prequent_rolling_rows{group="g",partition="0",model="m"}', values: 1000x40}
      - {series: 'prequent_rolling_score{group="g",partition="0",model="m",measure="accuracy"}', values: 0.9x40}
      - {series: 'prequent_baseline_rolling_score{group="g",partition="0",model="m",measure="accuracy",baseline="last_label"}', values: 0.97x40}
      - {series: 'prequent_rolling_score{group="g",partition="0",model="m",measure="balanced_accuracy"}', values: 0.85x40}
      - {series: 'prequent_baseline_rolling_score{group="g",partition="0",model="m",measure="balanced_accuracy",baseline="last_label"}', values: 0.5x40}
      - {series: 'prequent_publishing{group="g",partition="1",model="m"}', values: 1x40}
      - {series: 'prequent_rolling_rows{group="g",partition="1",model="m"}', values: 1000x40}
      - {series: 'prequent_rolling_score{group="g",partition="1",model="m",measure="mae"}', values: 1x40}
      - {series: 'prequent_baseline_rolling_score{group="g",partition="1",model="m",measure="mae",baseline="last_label"}', values: 2x40}
      - {series: 'prequent_publishing{group="g",partition="2",model="m"}', values: 0x40}
      - {series: 'prequent_rolling_rows{group="g",partition="2",model="m"}', values: 1000x40}
      - {series: 'prequent_rolling_score{group="g",partition="2",model="m",measure="mae"}', values: 3x40}
      - {series: 'prequent_baseline_rolling_score{group="g",partition="2",model="m",measure="mae",baseline="last_label"}', values: 2x40}
      - {series: 'prequent_publishing{group="g",partition="3",model="m"}', values: 1x40}
      - {series: 'prequent_rolling_rows{group="g",partition="3",model="m"}', values: 100x40}
      - {series: 'prequent_rolling_score{group="g",partition="3",model="m",measure="mae"}', values: 3x40}
      - {series: 'prequent_baseline_rolling_score{group="g",partition="3",model="m",measure="mae",baseline="last_label"}', values: 2x40}
    alert_rule_test:
      - eval_time: 35m
        alertname: PrequentWorseThanBaseline
        exp_alerts: []

  - name: labels dry up after 26 hours, and another group's come once a day
    interval: 5m
    input_series:
      - {series: 'prequent_predicted_total{group="g"}', values: 0+5000x340}
      - {series: 'prequent_join_total{group="g",counter="matched"}', values: 0+500x312 156100+100x27}
      - {series: 'prequent_predicted_total{group="daily"}', values: 0+5000x340}
      - {series: 'prequent_join_total{group="daily",counter="matched"}', values: 0x20 90000x287 180000x31}
    alert_rule_test:
      - eval_time: 26h
        alertname: PrequentJoinRateFalling
        exp_alerts: []
      - eval_time: 28h
        alertname: PrequentJoinRateFalling
        exp_alerts:
          - exp_labels: {group: g, severity: warning}
            exp_annotations: {summary: "g: under half as many events find a label as a day ago"}

  - name: a trickle of dead letters, and then a flood
    interval: 1m
    input_series:
      - {series: 'prequent_predicted_total{group="g"}', values: 0+1000x60}
      - {series: 'prequent_join_total{group="g",counter="bad_events"}', values: 0+1x30 130+100x29}
    alert_rule_test:
      - eval_time: 30m
        alertname: PrequentDeadLetters
        exp_alerts: []
      - eval_time: 45m
        alertname: PrequentDeadLetters
        exp_alerts:
          - exp_labels: {group: g, severity: warning}
            exp_annotations: {summary: "g: over one dead letter per 100 events"}

  - name: a partition that moves brings its old dead letters along
    interval: 1m
    input_series:
      - {series: 'prequent_predicted_total{group="g",instance="a"}', values: 900000+1000x10}
      - {series: 'prequent_join_total{group="g",instance="a",counter="bad_events"}', values: 50000x10}
      - {series: 'prequent_predicted_total{group="g",instance="b"}', values: _x11 911000+1000x20}
      - {series: 'prequent_join_total{group="g",instance="b",counter="bad_events"}', values: _x11 50000x20}
    alert_rule_test:
      - eval_time: 20m
        alertname: PrequentDeadLetters
        exp_alerts: []

  - name: partition 0 is stalled, 1 works off a backlog, and 2 is idle
    interval: 1m
    input_series:
      - {series: 'prequent_lag_records{group="g",partition="0"}', values: 500x20}
      - {series: 'prequent_stream_time_seconds{group="g",partition="0"}', values: 100x20}
      - {series: 'prequent_lag_records{group="g",partition="1"}', values: 500x20}
      - {series: 'prequent_stream_time_seconds{group="g",partition="1"}', values: 100+60x20}
      - {series: 'prequent_lag_records{group="g",partition="2"}', values: 0x20}
      - {series: 'prequent_stream_time_seconds{group="g",partition="2"}', values: 100x20}
    alert_rule_test:
      - eval_time: 15m
        alertname: PrequentPartitionStalled
        exp_alerts:
          - exp_labels: {group: g, partition: "0", severity: critical}
            exp_annotations: {summary: "g: partition 0 has input and does not move"}

  - name: a partition restores for too long, and later every worker is gone
    interval: 1m
    input_series:
      - {series: 'prequent_group_partitions{group="g"}', values: 2x60}
      - {series: 'prequent_partition_running{group="g",partition="0"}', values: 1x60}
      - {series: 'prequent_partition_running{group="g",partition="1"}', values: 0x20 1x39}
    alert_rule_test:
      - eval_time: 10m
        alertname: PrequentPartitionsNotRunning
        exp_alerts: []
      - eval_time: 20m
        alertname: PrequentPartitionsNotRunning
        exp_alerts:
          - exp_labels: {group: g, severity: critical}
            exp_annotations: {summary: "g: a partition is run by no worker"}
      - eval_time: 55m
        alertname: PrequentPartitionsNotRunning
        exp_alerts: []
      - eval_time: 90m
        alertname: PrequentPartitionsNotRunning
        exp_alerts:
          - exp_labels: {group: g, severity: critical}
            exp_annotations: {summary: "g: a partition is run by no worker"}

  - name: Kafka goes away
    interval: 1m
    input_series:
      - {series: 'prequent_state{group="g",state="running"}', values: 1x10 0x19}
      - {series: 'prequent_state{group="g",state="waiting"}', values: 0x10 1x19}
    alert_rule_test:
      - eval_time: 10m
        alertname: PrequentWorkerNotWorking
        exp_alerts: []
      - eval_time: 25m
        alertname: PrequentWorkerNotWorking
        exp_alerts:
          - exp_labels: {group: g, state: waiting, severity: critical}
            exp_annotations: {summary: "g: a worker is waiting"}
