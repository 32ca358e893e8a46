apiVersion: v1
kind: Namespace
metadata:
  name: keyhatch
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: Namespace
metadata:
  name: keyhatch-guests
  labels:
    # Refuses pods on the node's network, to which no NetworkPolicy applies.
    pod-security.kubernetes.io/enforce: restricted
