# Every guest reaches the gateway's guest port, and nothing else. Not even DNS: a look-up can carry data out.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gateway-only
  namespace: keyhatch-guests
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  egress:
    - to:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: keyhatch }
          podSelector:
            matchLabels: { app.kubernetes.io/name: keyhatch }
      ports:
        - { protocol: TCP, port: 3001 }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: keyhatch
  namespace: keyhatch
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: keyhatch }
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: keyhatch-guests }
      ports:
        - { protocol: TCP, port: 3001 }
    - from:
        - namespaceSelector:
            matchLabels: { keyhatch-admin-client: "true" }
      ports:
        - { protocol: TCP, port: 3100 }
    - from:
        - namespaceSelector:
            matchLabels: { keyhatch-metrics-client: "true" }
      ports:
        - { protocol: TCP, port: 9464 }
