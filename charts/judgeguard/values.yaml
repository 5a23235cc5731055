# One image serves the operator, the sidecar and evaluation Jobs. Build it from the Dockerfile and push it.
image:
  repository: judgeguard
  # Defaults to the chart's appVersion.
  tag: ""
  # Wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Such as [{name: registry}]. Each must exist in every namespace with guarded pods too.
  pullSecrets: []

# All replicas serve admission; one reconciles.
replicas: 2
logLevel: info
resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 1Gi}
podAnnotations: {}
nodeSelector: {}
tolerations: []
# Replaces the default, which spreads the replicas over nodes.
affinity: {}
priorityClassName: ""

sidecar:
  resources:
    requests: {cpu: 50m, memory: 80Mi}
    limits: {cpu: "1", memory: 512Mi}

evaluation:
  # Namespaces, such as [platform], whose results stand for every namespace with the same digest and cases.
  # Name only those where no tenant can write policies or run pods.
  sharedFrom: []
  resources:
    requests: {cpu: 50m, memory: 96Mi}
    limits: {cpu: "1", memory: 512Mi}
  # For the pods that evaluate policies. An agent evaluation takes these from its own template.
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # Such as {sidecar.istio.io/inject: "false"}.
  podLabels: {}
  # Such as {linkerd.io/inject: disabled}.
  podAnnotations: {}

ledger:
  # How long usage and the account of what was enforced are kept, also after their binding or namespace is deleted.
  retentionDays: 400

# Variables for sidecars and evaluation Jobs, such as HTTPS_PROXY and NO_PROXY.
workloadEnv: []
# PEM certificates that they trust besides the public ones, for judges and models behind a private authority.
extraCA: ""

webhook:
  timeoutSeconds: 10
  # The operator issues its own certificate, and renews it after two thirds of this.
  certificateLifetimeHours: 2160
  certManager:
    # Have cert-manager issue the certificate instead.
    enabled: false
    # Such as {kind: ClusterIssuer, name: internal}; it must fill in ca.crt. Empty makes an authority for Judgeguard.
    issuerRef: {}

# Users, such as a backup tool's service account, that may write what is otherwise the operator's alone.
trustedWriters: []

crds:
  # They are upgraded with the chart, and kept when it is uninstalled.
  install: true

# The monitors and the rules need the Prometheus operator's CRDs.
monitoring:
  # For the monitors and the rules, if your Prometheus selects them by label: {release: kube-prometheus-stack}.
  labels: {}
  interval: 30s
  # Scrapes the operator.
  serviceMonitor:
    enabled: false
  # Scrapes the sidecars, in every namespace.
  podMonitor:
    enabled: false
  rules:
    enabled: false
    # Alerts to leave out, by name.
    disabled: []
    # Added to every alert, for routing.
    alertLabels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}
    annotations: {}
