# docs/operations.md says what each alert means. Every rule drops the worker's own labels, since partitions move.
groups:
  - name: prequent
    rules:
      # Accuracy alone would blame a model that catches a rare class, and balanced accuracy alone is noisy on one.
      - alert: PrequentWorseThanBaseline
        expr: |
          max by (group, partition, model) (
            count by (group, partition, model, baseline) (
              max by (group, partition, model, baseline, measure) (prequent_baseline_rolling_score{measure=~"accuracy|balanced_accuracy"})
                - ignoring (baseline) group_left
              max by (group, partition, model, measure) (prequent_rolling_score) > 0.01
            ) == 2
            or
            max by (group, partition, model, baseline) (prequent_baseline_rolling_score{measure="mae"}) * 1.05
              < ignoring (baseline) group_left
            max by (group, partition, model) (prequent_rolling_score{measure="mae"})
          )
          and on (group, partition, model) prequent_publishing == 1
          and on (group, partition, model) prequent_rolling_rows >= 500
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.group }}: model {{ $labels.model }} is worse than a baseline on partition {{ $labels.partition }}"

      # Against the same hour a day ago, so that a daily batch of labels is normal.
      - alert: PrequentJoinRateFalling
        expr: |
          sum by (group) (increase(prequent_join_total{counter="matched"}[1h]))
            / sum by (group) (increase(prequent_predicted_total[1h]))
          < 0.5 * sum by (group) (increase(prequent_join_total{counter="matched"}[1h] offset 1d))
            / sum by (group) (increase(prequent_predicted_total[1h] offset 1d))
          and sum by (group) (increase(prequent_join_total{counter="matched"}[1h] offset 1d)) >= 50
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.group }}: under half as many events find a label as a day ago"

      # These counters exist from the start. A reason's own series begins with its first letters, which a rate misses.
      - alert: PrequentDeadLetters
        expr: |
          sum by (group) (increase(prequent_join_total{counter=~"bad_events|bad_labels|unmatched_labels"}[15m]))
          > 0.01 * sum by (group) (increase(prequent_predicted_total[15m]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.group }}: over one dead letter per 100 events"

      - alert: PrequentPartitionStalled
        expr: |
          max by (group, partition) (
            prequent_lag_records > 0
            unless changes(prequent_stream_time_seconds[5m]) > 0
            unless changes(prequent_predicted_total[5m]) > 0
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.group }}: partition {{ $labels.partition }} has input and does not move"

      - alert: PrequentPartitionsNotRunning
        expr: |
          max by (group) (max_over_time(prequent_group_partitions[6h]))
          unless max by (group) (max_over_time(prequent_group_partitions[6h]))
            <= count by (group) (count by (group, partition) (prequent_partition_running == 1))
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.group }}: a partition is run by no worker"

      - alert: PrequentWorkerNotWorking
        expr: max by (group, state) (prequent_state{state=~"waiting|stuck"}) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.group }}: a worker is {{ $labels.state }}"
