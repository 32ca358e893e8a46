# Three gateways on PostgreSQL, and a namespace in which they are a guest's only route.
# See docs/operations/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespaces.yaml
  - gateway.yaml
  - network-policies.yaml
images:
  - name: keyhatch
    newName: registry.example/keyhatch # where you pushed the Dockerfile's image
    newTag: 0.1.0
configMapGenerator:
  - name: keyhatch
    namespace: keyhatch
    files: [keyhatch.yaml]
    options:
      disableNameSuffixHash: true # a change is reloaded, with no restart
