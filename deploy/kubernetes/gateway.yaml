apiVersion: apps/v1
kind: Deployment
metadata:
  name: keyhatch
  namespace: keyhatch
spec:
  replicas: 3
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: { app.kubernetes.io/name: keyhatch }
  template:
    metadata:
      labels: { app.kubernetes.io/name: keyhatch }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 40 # longer than preStop and limits.shutdown_grace together
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: keyhatch }
      containers:
        - name: keyhatch
          image: keyhatch
          env: # one by one, so that a pod with a key missing does not start
            - name: DATABASE_URL
              valueFrom: { secretKeyRef: { name: keyhatch, key: DATABASE_URL } }
            - name: NH_TOKEN_SECRET
              valueFrom: { secretKeyRef: { name: keyhatch, key: NH_TOKEN_SECRET } }
            - name: KEYHATCH_ADMIN_TOKEN
              valueFrom: { secretKeyRef: { name: keyhatch, key: KEYHATCH_ADMIN_TOKEN } }
            - name: KEYHATCH_MASTER_KEY
              valueFrom: { secretKeyRef: { name: keyhatch, key: KEYHATCH_MASTER_KEY } }
          envFrom: # variables that keyhatch.yaml names
            - secretRef: { name: keyhatch-credentials, optional: true }
          ports:
            - { name: guest, containerPort: 3001 }
            - { name: admin, containerPort: 3100 }
            - { name: metrics, containerPort: 9464 }
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 2
            failureThreshold: 150 # time to upgrade the database
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 2
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
          lifecycle:
            preStop:
              sleep: { seconds: 5 } # until the Services have stopped sending connections here
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/keyhatch, readOnly: true }
            - { name: scratch, mountPath: /var/lib/keyhatch }
      volumes:
        - name: config
          configMap: { name: keyhatch }
        - name: scratch
          emptyDir: { sizeLimit: 5Gi } # records that wait for the database, and approved pushes while they are checked
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: keyhatch
  namespace: keyhatch
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: keyhatch }
---
apiVersion: v1
kind: Service
metadata:
  name: keyhatch
  namespace: keyhatch
spec:
  selector: { app.kubernetes.io/name: keyhatch }
  ports:
    - { name: guest, port: 3001, targetPort: guest }
---
apiVersion: v1
kind: Service
metadata:
  name: keyhatch-admin
  namespace: keyhatch
spec:
  selector: { app.kubernetes.io/name: keyhatch }
  ports:
    - { name: admin, port: 3100, targetPort: admin }
---
# A DNS record for each replica, for Prometheus. One that is not ready is the one to watch.
apiVersion: v1
kind: Service
metadata:
  name: keyhatch-metrics
  namespace: keyhatch
spec:
  selector: { app.kubernetes.io/name: keyhatch }
  clusterIP: None
  publishNotReadyAddresses: true
  ports:
    - { name: metrics, port: 9464, targetPort: metrics }
