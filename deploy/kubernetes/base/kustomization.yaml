apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - workers.yaml
  - monitor.yaml
labels:
  - pairs: {app.kubernetes.io/name: prequent}
    includeSelectors: true
configMapGenerator:
  - name: prequent
    files: [config.toml]
images:
  - name: prequent
    newName: registry.example.com/prequent
    newTag: 0.1.0
