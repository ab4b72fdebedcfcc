apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
  - scaled-object.yaml
patches:
  # Or every apply would undo the scaling.
  - target: {kind: StatefulSet, name: prequent-worker}
    patch: '[{"op": "remove", "path": "/spec/replicas"}]'
