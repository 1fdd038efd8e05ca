# Three replicas on a Postgres that you provide. They need the Secret `livesysid`: see docs/deployment.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: livesysid
  labels:
    app.kubernetes.io/name: livesysid
spec:
  replicas: 3
  selector:
    matchLabels:
      app.kubernetes.io/name: livesysid
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  template:
    metadata:
      labels:
        app.kubernetes.io/name: livesysid
    spec:
      # Otherwise the Service below would set LIVESYSID_PORT to a tcp:// address.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 35
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: livesysid
      containers:
        - name: livesysid
          image: livesysid:0.1.0
          ports:
            - name: http
              containerPort: 8000
          # Each is named, so that a pod which lacks one fails and does not fall back on a SQLite file of its own.
          env:
            - name: LIVESYSID_DATABASE
              valueFrom:
                secretKeyRef: {name: livesysid, key: database}
            - name: LIVESYSID_API_KEY
              valueFrom:
                secretKeyRef: {name: livesysid, key: api-key}
            - name: LIVESYSID_MEMORY_MB
              value: "1024"
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 90
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          lifecycle:
            # New connections keep coming until every node has dropped the pod from the Service.
            preStop:
              exec:
                command: [sleep, "5"]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
---
apiVersion: v1
kind: Service
metadata:
  name: livesysid
  labels:
    app.kubernetes.io/name: livesysid
spec:
  selector:
    app.kubernetes.io/name: livesysid
  # Keeps each writer on the replica that has its sessions in memory. Correctness does not depend on it.
  sessionAffinity: ClientIP
  ports:
    - name: http
      port: 8000
      targetPort: http
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: livesysid
  labels:
    app.kubernetes.io/name: livesysid
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: livesysid
