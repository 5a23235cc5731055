{{- /* Takes the root context and a path, and perhaps sideEffects and failurePolicy. The operator adds caBundle. */}}
{{- define "judgeguard.webhook" -}}
admissionReviewVersions: [v1]
{{- $given := slice . 2 | first | default dict }}
sideEffects: {{ $given.sideEffects | default "None" }}
failurePolicy: {{ $given.failurePolicy | default "Fail" }}
timeoutSeconds: {{ (index . 0).Values.webhook.timeoutSeconds }}
clientConfig:
  service: {name: judgeguard, namespace: {{ quote (index . 0).Release.Namespace }}, path: /admission/{{ index . 1 }}}
{{- end }}

{{- define "judgeguard.deletedBindings" -}}
rules:
  - {apiGroups: [judgeguard.dev], apiVersions: [v1alpha1], operations: [DELETE], resources: [judgebindings]}
# So that a namespace can be deleted while the operator is down.
matchConditions:
  - name: not-with-its-namespace
    expression: request.userInfo.username != 'system:serviceaccount:kube-system:namespace-controller'
{{- end }}

{{- define "judgeguard.guardedPods" -}}
rules:
  - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], scope: Namespaced}
# Never the pods that a dead webhook needs in order to come back.
namespaceSelector:
  matchExpressions:
    - {key: judgeguard.dev/injection, operator: In, values: [enabled]}
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, {{ quote .Release.Namespace }}]}
# The operator builds the pods of its own Jobs. An admission policy keeps this label from everyone else.
objectSelector:
  matchExpressions:
    - {key: judgeguard.dev/job, operator: DoesNotExist}
{{- end -}}

apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
{{ include "judgeguard.clusterMetadata" (list . "judgeguard") }}
webhooks:
  - name: inject.judgeguard.dev
    reinvocationPolicy: IfNeeded
    {{- include "judgeguard.webhook" (list . "mutate-pod") | nindent 4 }}
    {{- include "judgeguard.guardedPods" . | nindent 4 }}
  - name: stamp.judgeguard.dev
    reinvocationPolicy: IfNeeded
    {{- include "judgeguard.webhook" (list . "stamp") | nindent 4 }}
    rules:
      - apiGroups: [judgeguard.dev]
        apiVersions: [v1alpha1]
        operations: [CREATE, UPDATE]
        resources: [judgepolicies, judgeapprovals, judgesuspensions]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
{{ include "judgeguard.clusterMetadata" (list . "judgeguard") }}
webhooks:
  - name: pods.judgeguard.dev
    {{- include "judgeguard.webhook" (list . "validate-pod") | nindent 4 }}
    {{- include "judgeguard.guardedPods" . | nindent 4 }}
  - name: resources.judgeguard.dev
    {{- include "judgeguard.webhook" (list . "validate" (dict "sideEffects" "NoneOnDryRun")) | nindent 4 }}
    rules:
      - apiGroups: [judgeguard.dev]
        apiVersions: [v1alpha1]
        operations: [CREATE, UPDATE]
        resources: [judgemodels, judgepolicies, judgebindings, judgeapprovals, judgesuspensions, judgemandates]
  - name: deletions.judgeguard.dev
    {{- include "judgeguard.webhook" (list . "validate" (dict "sideEffects" "NoneOnDryRun")) | nindent 4 }}
    {{- include "judgeguard.deletedBindings" . | nindent 4 }}
    namespaceSelector:
      matchExpressions:
        - {key: judgeguard.dev/protect-bindings, operator: Exists}
        - {key: judgeguard.dev/protect-bindings, operator: NotIn, values: ["false"]}
  # Elsewhere a deletion only raises an Event, which is no reason to refuse it while the operator is down.
  - name: deletion-events.judgeguard.dev
    {{- include "judgeguard.webhook" (list . "validate" (dict "sideEffects" "NoneOnDryRun" "failurePolicy" "Ignore")) | nindent 4 }}
    {{- include "judgeguard.deletedBindings" . | nindent 4 }}
    namespaceSelector:
      matchExpressions:
        - {key: judgeguard.dev/protect-bindings, operator: NotIn, values: ["true"]}
  # It only warns, so a judge can be deleted while the operator is down.
  - name: withdrawals.judgeguard.dev
    {{- include "judgeguard.webhook" (list . "withdrawal" (dict "failurePolicy" "Ignore")) | nindent 4 }}
    rules:
      - {apiGroups: [judgeguard.dev], apiVersions: [v1alpha1], operations: [UPDATE, DELETE], resources: [judgemodels]}
