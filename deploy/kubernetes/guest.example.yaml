# The pattern for a guest. Put your agent's image and command in their place, and give it all of a command's `env`.
apiVersion: v1
kind: Pod
metadata:
  name: guest
  namespace: keyhatch-guests
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  enableServiceLinks: false
  # Guests have no DNS: look-ups fail at once, and the gateway's name is in /etc/hosts.
  dnsPolicy: None
  dnsConfig: { nameservers: [127.0.0.1] }
  hostAliases:
    - { ip: "${GATEWAY_IP}", hostnames: [keyhatch.keyhatch.svc] }
  securityContext:
    runAsNonRoot: true
    seccompProfile: { type: RuntimeDefault }
  containers:
    - name: guest
      image: registry.example/keyhatch:0.1.0
      command: [nh, list]
      env:
        - { name: NH_API_URL, value: "http://keyhatch.keyhatch.svc:3001/connector" }
        - { name: NH_MCP_URL, value: "http://keyhatch.keyhatch.svc:3001/mcp" }
        - { name: NH_CALL_TOKEN, value: "${NH_CALL_TOKEN}" }
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: { drop: [ALL] }
