# The page has no login, so it gets no Service and listens on the pod's loopback:
# kubectl port-forward deployment/prequent-monitor 6066
apiVersion: apps/v1
kind: Deployment
metadata:
  name: prequent-monitor
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: monitor}
  template:
    metadata:
      labels: {app.kubernetes.io/component: monitor}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: monitor
          image: prequent
          args: [prequent, monitor, /etc/prequent/config.toml]
          envFrom:
            - secretRef: {name: prequent, optional: true}
          resources:
            requests: {cpu: 100m, memory: 384Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/prequent, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: prequent}
        - name: tmp
          emptyDir: {}
