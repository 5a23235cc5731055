{{- /* Takes a label selector and the labels to hold it against, both as CEL. */}}
{{- define "judgeguard.selects" -}}
{{- $selector := index . 0 }}
{{- $labels := index . 1 -}}
{{ $selector }}.matchLabels.all(key, key in {{ $labels }} && {{ $labels }}[key] == {{ $selector }}.matchLabels[key])
&& {{ $selector }}.matchExpressions.all(rule, (rule.operator in ['In', 'Exists'])
== (rule.key in {{ $labels }} && (size(rule.values) == 0 || {{ $labels }}[rule.key] in rule.values)))
{{- end -}}

{{- /*
The webhook holds a mandate's podSelector where it runs. This holds it in the namespaces that the webhook never sees,
where no pod can be guarded. It is evaluated once for each JudgeMandate, and so not at all while there is none.
*/ -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "judgeguard.clusterMetadata" (list . "judgeguard-mandates") }}
spec:
  policyName: judgeguard-mandates
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "judgeguard.clusterMetadata" (list . "judgeguard-mandates") }}
spec:
  # With Fail, every pod of these namespaces would be refused while the CRD is new or missing.
  failurePolicy: Ignore
  paramKind: {apiVersion: judgeguard.dev/v1alpha1, kind: JudgeMandate}
  matchConstraints:
    namespaceSelector:
      matchExpressions:
        - {key: judgeguard.dev/injection, operator: NotIn, values: [enabled]}
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, {{ quote .Release.Namespace }}]}
    objectSelector:
      matchExpressions:
        - {key: judgeguard.dev/job, operator: DoesNotExist}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  variables:
    - name: labels
      expression: object.metadata.?labels.orValue({})
    - name: selected
      expression: >-
        {{- include "judgeguard.selects" (list "params.spec.namespaceSelector" "namespaceObject.metadata.labels") | nindent 8 }}
    - name: required
      expression: >-
        has(params.spec.podSelector) &&
        {{- include "judgeguard.selects" (list "params.spec.podSelector" "variables.labels") | nindent 8 }}
    # CEL has no clock, but the API server has just stamped the pod.
    - name: exempt
      expression: >-
        params.spec.exemptions.exists(each, each.namespace == request.namespace
        && timestamp(each.until) > timestamp(object.metadata.creationTimestamp))
  validations:
    - expression: "!(variables.required && variables.selected) || variables.exempt"
      reason: Forbidden
      messageExpression: >-
        'JudgeMandate ' + params.metadata.name + ' requires this pod to be guarded. Label the namespace '
        + 'judgeguard.dev/injection=enabled, and apply a JudgeBinding whose podSelector matches the pod.'
