# Three brokers for Tocsin's members. They ask for no password: the NetworkPolicy keeps others out.
apiVersion: v1
kind: ConfigMap
metadata: {name: broker}
data:
  broker.conf: |
    http_port: 8222
    jetstream {
      store_dir: /data
      sync_interval: always
    }
    cluster {
      name: tocsin
      port: 6222
      routes: ["nats://broker-0.broker:6222", "nats://broker-1.broker:6222", "nats://broker-2.broker:6222"]
    }
---
apiVersion: v1
kind: Service
metadata: {name: broker}
spec:
  clusterIP: None
  publishNotReadyAddresses: true  # they must find each other to become ready
  selector: {app: broker}
  ports: [{name: client, port: 4222}, {name: routes, port: 6222}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: broker}
spec:
  podSelector: {matchLabels: {app: broker}}
  ingress:
    - from: [{podSelector: {matchLabels: {app: tocsin}}}, {podSelector: {matchLabels: {app: broker}}}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: broker}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: broker}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: broker}
spec:
  serviceName: broker
  replicas: 3
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: broker}}
  template:
    metadata: {labels: {app: broker}}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 4222, fsGroup: 4222}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: DoNotSchedule
          labelSelector: {matchLabels: {app: broker}}
      containers:
        - name: nats
          image: nats:2.11
          args: [--config, /etc/nats/broker.conf, --name, $(POD_NAME)]
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          readinessProbe: {httpGet: {path: /healthz, port: 8222}}
          volumeMounts: [{name: data, mountPath: /data}, {name: config, mountPath: /etc/nats}]
      volumes: [{name: config, configMap: {name: broker}}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 20Gi}}}
