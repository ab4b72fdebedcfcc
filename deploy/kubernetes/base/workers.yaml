apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: prequent-worker
spec:
  serviceName: prequent-worker
  replicas: 2
  podManagementPolicy: Parallel
  # The volumes are caches, and hold feature values.
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Retain}
  selector:
    matchLabels: {app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/component: worker}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      terminationGracePeriodSeconds: 35  # A worker gives up after 25 s.
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: prequent
          args: [prequent, run, /etc/prequent/config.toml]
          envFrom:
            - secretRef: {name: prequent, optional: true}
          ports:
            - {name: http, containerPort: 9464}
          startupProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/prequent, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            - {name: rows, mountPath: /var/cache/prequent}
      volumes:
        - name: config
          configMap: {name: prequent}
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: rows
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: prequent-worker
spec:
  clusterIP: None
  publishNotReadyAddresses: true  # A worker that restores or waits must be scraped too.
  selector: {app.kubernetes.io/component: worker}
  ports:
    - {name: http, port: 9464}
