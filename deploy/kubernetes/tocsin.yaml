# Three members. It needs the image, the brokers of brokers.yaml, and a secret:
#   kubectl create secret generic tocsin \
#     --from-literal TOCSIN_CLUSTER_SECRET=$(openssl rand -hex 32) \
#     --from-literal TOCSIN_ADMIN_TOKEN=$(openssl rand -hex 32)
apiVersion: v1
kind: Service
metadata: {name: tocsin}
spec:
  selector: {app: tocsin}
  ports: [{name: http, port: 8470}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: tocsin}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: tocsin}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: tocsin}
spec:
  serviceName: tocsin
  replicas: 3
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: tocsin}}
  template:
    metadata: {labels: {app: tocsin}}
    spec:
      enableServiceLinks: false  # else the Service named tocsin would set TOCSIN_* variables
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, fsGroup: 8470, fsGroupChangePolicy: OnRootMismatch}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: DoNotSchedule
          labelSelector: {matchLabels: {app: tocsin}}
      containers:
        - name: tocsin
          image: tocsin:local
          args: [serve, --drain, 5s, --advertise, "http://$(POD_IP):8470"]
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - name: TOCSIN_CLUSTER
              value: nats://broker-0.broker,nats://broker-1.broker,nats://broker-2.broker
          envFrom: [{secretRef: {name: tocsin}}]
          ports: [{name: http, containerPort: 8470}]
          startupProbe: {httpGet: {path: /health/live, port: http}, periodSeconds: 1, failureThreshold: 300}
          livenessProbe: {httpGet: {path: /health/live, port: http}, timeoutSeconds: 5, failureThreshold: 6}
          # A member stays in the Service through a takeover, since requests wait there for the new leader.
          readinessProbe: {httpGet: {path: /health/ready, port: http}, periodSeconds: 2, failureThreshold: 6}
          resources: {requests: {cpu: 500m, memory: 512Mi}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: [{name: data, mountPath: /var/lib/tocsin}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}
