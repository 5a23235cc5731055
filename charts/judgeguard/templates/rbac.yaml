apiVersion: v1
kind: ServiceAccount
{{ include "judgeguard.metadata" (list . "judgeguard") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "judgeguard.clusterMetadata" (list . "judgeguard-operator") }}
rules:
  - apiGroups: [judgeguard.dev]
    resources: [judgemodels, judgepolicies, judgebindings, judgeapprovals, judgesuspensions, judgemandates]
    verbs: [get, list, watch]
  - apiGroups: [judgeguard.dev]
    resources: [judgerevisions]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [judgeguard.dev]
    resources: [judgeledgers]
    verbs: [get, list, create, update, delete]
  - apiGroups: [judgeguard.dev]
    resources: [judgemodels/status, judgepolicies/status, judgebindings/status, judgerevisions/status, judgemandates/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  # Cases are read; sidecars' configuration and evaluation results are written.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update, delete]
  # An annotation makes the kubelet refresh a pod's configuration at once.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch, create, delete]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [list, watch]
  # Workloads are rolled into the sidecar, and out of it.
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [get, patch]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [get]
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  # Admission asks whether an author could do themselves what a resource asks the operator to do.
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [judgeguard]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ include "judgeguard.clusterMetadata" (list . "judgeguard-operator") }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: judgeguard-operator}
subjects:
  - {kind: ServiceAccount, name: judgeguard, namespace: {{ quote .Release.Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "judgeguard.metadata" (list . "judgeguard") }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [judgeguard-tls, judgeguard-issued-tls]
    verbs: [get, update]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [judgeguard, judgeguard-selector-edits]
    verbs: [get, update, patch]
  # To make them again if they are deleted. RBAC cannot limit create by name.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "judgeguard.metadata" (list . "judgeguard") }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: judgeguard}
subjects:
  - {kind: ServiceAccount, name: judgeguard, namespace: {{ quote .Release.Namespace }}}
