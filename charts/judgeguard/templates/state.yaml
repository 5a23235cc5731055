{{- /* Empty here, so that rendering is repeatable. The operator fills them in, and they go with the release. */}}
{{- if not .Values.webhook.certManager.enabled }}
apiVersion: v1
kind: Secret
{{ include "judgeguard.metadata" (list . "judgeguard-tls") }}
---
{{- end }}
apiVersion: coordination.k8s.io/v1
kind: Lease
{{ include "judgeguard.metadata" (list . "judgeguard") }}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
{{ include "judgeguard.metadata" (list . "judgeguard-selector-edits") }}
