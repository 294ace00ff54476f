# An example (see docs/not-tested.md). Change the image, the brokers, the Kafka user and the selector of the
# autoscaler's query, and create the Secret:
#
#   kubectl create secret generic eep-stream-kafka --from-file=password --from-file=ca.pem
apiVersion: apps/v1
kind: Deployment
metadata:
  name: eep-stream
spec:
  # No replicas: the autoscaler below sets them.
  selector:
    matchLabels: {app: eep-stream}
  template:
    metadata:
      labels: {app: eep-stream}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
    spec:
      terminationGracePeriodSeconds: 30   # a processor stops within 15 s of SIGTERM
      automountServiceAccountToken: false
      containers:
        - name: eep-stream
          image: registry.example.com/eep-stream:latest
          args: [run]
          env:
            - {name: EEP_BROKERS, value: "kafka:9093"}
            - {name: EEP_KAFKA_TLS_CA, value: /kafka/ca.pem}
            - {name: EEP_KAFKA_SASL, value: scram-sha-512}
            - {name: EEP_KAFKA_SASL_USER, value: eep-stream}
            - {name: EEP_KAFKA_SASL_PASSWORD_FILE, value: /kafka/password}
            - {name: EEP_ADMIN_LISTEN, value: ":8080"}
            - {name: EEP_LOG_FORMAT, value: json}
            - {name: EEP_MAX_BUFFER_BYTES, value: 256MiB}
            - {name: GOMEMLIMIT, value: 900MiB}   # makes Go collect garbage before it reaches the memory limit
          ports:
            - {name: admin, containerPort: 8080}
          # /healthz stays 200 while Kafka is down: a restart would not help.
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 1Gi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: kafka, mountPath: /kafka, readOnly: true}
      volumes:
        - name: kafka
          secret: {secretName: eep-stream-kafka}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: eep-stream
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: eep-stream}
---
# Scales on head lag, the records not yet read. The group's lag would be wrong: one failing subscriber raises it,
# and more processors would not lower it. This needs KEDA, and a Prometheus that scrapes the pods.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: eep-stream
spec:
  scaleTargetRef: {name: eep-stream}
  minReplicaCount: 2   # never 0: the processors themselves report the lag
  maxReplicaCount: 8   # the partitions of all the events topics; more replicas would be idle
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown: {stabilizationWindowSeconds: 600}
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus.monitoring:9090
        # The selector keeps out other deployments that share the Prometheus: write your namespace, and use the labels
        # that your scrape config gives these pods. Two processors may report a partition while it moves, hence max.
        query: sum(max by (topic, partition) (eep_head_lag_events{namespace="default", app="eep-stream"}))
        threshold: "50000"   # per processor
        ignoreNullValues: "false"   # a selector that matches nothing is an error, not a lag of 0
