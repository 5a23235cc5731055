{{/* Names are fixed: the webhooks and CRDs are cluster-wide, so a cluster has one release. */}}
{{- define "judgeguard.selector" -}}
app.kubernetes.io/name: judgeguard
app.kubernetes.io/component: operator
{{- end }}

{{- define "judgeguard.labels" -}}
{{ include "judgeguard.selector" . }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes the root context and a name. */}}
{{- define "judgeguard.clusterMetadata" -}}
metadata:
  name: {{ index . 1 }}
  labels:
    {{- include "judgeguard.labels" (index . 0) | nindent 4 }}
{{- end }}

{{- define "judgeguard.metadata" -}}
{{ include "judgeguard.clusterMetadata" . }}
  namespace: {{ (index . 0).Release.Namespace | quote }}
{{- end }}

{{- define "judgeguard.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}

{{- define "judgeguard.settings" -}}
name: judgeguard
namespace: {{ .Release.Namespace | quote }}
logLevel: {{ .Values.logLevel }}
certificateSeconds: {{ mulf .Values.webhook.certificateLifetimeHours 3600 }}
trustedWriters: {{ toJson .Values.trustedWriters }}
sharedFrom: {{ .Values.evaluation.sharedFrom | default list | toJson }}
retentionDays: {{ (.Values.ledger).retentionDays | default 400 }}
issuesCertificate: {{ not .Values.webhook.certManager.enabled }}
pods:
  image: {{ include "judgeguard.image" . | quote }}
  pullPolicy: {{ .Values.image.pullPolicy }}
  pullSecrets: {{ toJson .Values.image.pullSecrets }}
  {{- $authority := list (dict "name" "JUDGEGUARD_EXTRA_CA" "value" .Values.extraCA) }}
  env: {{ concat .Values.workloadEnv (ternary $authority list (ne .Values.extraCA "")) | default list | toJson }}
  sidecarResources: {{ .Values.sidecar.resources | default dict | toJson }}
  evaluationResources: {{ .Values.evaluation.resources | default dict | toJson }}
  evaluationPlacement: {{ pick .Values.evaluation "nodeSelector" "tolerations" "affinity" "podLabels" "podAnnotations" | toJson }}
{{- end }}
