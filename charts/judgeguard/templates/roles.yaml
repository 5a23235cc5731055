{{- /* For people. Bind the admin role cluster-wide, and the others in a namespace. */}}
{{- define "judgeguard.reading" -}}
- apiGroups: [judgeguard.dev]
  resources: [judgemodels, judgepolicies, judgebindings, judgerevisions, judgeapprovals, judgesuspensions, judgemandates]
  verbs: [get, list, watch]
# Cases and evaluation results, for `judgeguard report`.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get]
# Pods that were refused, for `judgeguard status`.
- apiGroups: [""]
  resources: [events]
  verbs: [list]
{{- end -}}

apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "judgeguard.clusterMetadata" (list . "judgeguard-viewer") }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  {{- include "judgeguard.reading" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "judgeguard.clusterMetadata" (list . "judgeguard-author") }}
rules:
  {{- include "judgeguard.reading" . | nindent 2 }}
  - apiGroups: [judgeguard.dev]
    resources: [judgepolicies, judgebindings]
    verbs: [create, update, patch]
  # Not bindings: deleting one takes the guard off its pods.
  - apiGroups: [judgeguard.dev]
    resources: [judgepolicies]
    verbs: [delete]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create, update, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "judgeguard.clusterMetadata" (list . "judgeguard-approver") }}
rules:
  {{- include "judgeguard.reading" . | nindent 2 }}
  - apiGroups: [judgeguard.dev]
    resources: [judgeapprovals]
    verbs: [create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "judgeguard.clusterMetadata" (list . "judgeguard-suspender") }}
rules:
  {{- include "judgeguard.reading" . | nindent 2 }}
  - apiGroups: [judgeguard.dev]
    resources: [judgesuspensions]
    verbs: [create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "judgeguard.clusterMetadata" (list . "judgeguard-admin") }}
rules:
  {{- include "judgeguard.reading" . | nindent 2 }}
  - apiGroups: [judgeguard.dev]
    resources: [judgemodels, judgepolicies, judgebindings, judgeapprovals, judgesuspensions, judgemandates]
    verbs: [create, update, patch, delete, deletecollection]
  - apiGroups: [judgeguard.dev]
    resources: [judgerevisions]
    verbs: [delete]
  - apiGroups: [judgeguard.dev]
    resources: [judgeledgers]
    verbs: [get, list, watch]
---
{{- /* Ledgers are cluster-scoped and hold every team's rules and costs, so no namespace's role can show them. */}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "judgeguard.clusterMetadata" (list . "judgeguard-auditor") }}
rules:
  - apiGroups: [judgeguard.dev]
    resources: [judgeledgers, judgemodels, judgepolicies, judgebindings, judgerevisions, judgeapprovals, judgesuspensions, judgemandates]
    verbs: [get, list, watch]
---
{{- /* These are cluster-scoped, so no RoleBinding can show them, and an author must see what is approved and required. */}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "judgeguard.clusterMetadata" (list . "judgeguard-model-viewer") }}
rules:
  - apiGroups: [judgeguard.dev]
    resources: [judgemodels, judgemandates]
    verbs: [get, list, watch]
