# Needs KEDA, and a Prometheus that scrapes the workers.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: prequent-worker
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: prequent-worker}
  minReplicaCount: 1  # With no worker there is no lag to read, and no time-out fires.
  maxReplicaCount: 4  # The number of partitions.
  advanced:
    horizontalPodAutoscalerConfig:
      # Each change moves partitions, and their restore makes lag of its own.
      behavior:
        scaleUp:
          stabilizationWindowSeconds: 180
        scaleDown:
          stabilizationWindowSeconds: 1800
          policies:
            - {type: Pods, value: 1, periodSeconds: 600}
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus.monitoring.svc:9090
        query: sum(max by (partition) (prequent_lag_records{group="fraud"}))
        threshold: "100000"  # Records for each worker.
