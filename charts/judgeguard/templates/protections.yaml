{{- /*
What only the operator may write. These are admission policies rather than webhooks, so they hold while the operator
is down. Deleting is allowed, since the operator makes again what it needs, except for ledgers.
*/}}
{{- define "judgeguard.protection" -}}
{{- $root := index . 0 }}
{{- $name := printf "judgeguard-%s" (index . 1) }}
{{- $writers := append $root.Values.trustedWriters (printf "system:serviceaccount:%s:judgeguard" $root.Release.Namespace) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "judgeguard.clusterMetadata" (list $root $name) }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "judgeguard.clusterMetadata" (list $root $name) }}
spec:
  failurePolicy: Fail
  matchConditions:
    - name: not-the-operator
      expression: {{ printf "!(request.userInfo.username in %s)" (toJson $writers) | quote }}
{{- end }}

{{ include "judgeguard.protection" (list . "evidence") }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [judgeguard.dev], apiVersions: ["*"], operations: [CREATE], resources: [judgerevisions]}
      - apiGroups: [judgeguard.dev]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [judgerevisions/status, judgepolicies/status, judgebindings/status, judgemandates/status]
  validations:
    - expression: "false"
      reason: Forbidden
      message: Only the Judgeguard operator writes revisions and status. Edit the JudgePolicy or JudgeBinding instead.

{{ include "judgeguard.protection" (list . "ledgers") }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [judgeguard.dev], apiVersions: ["*"], operations: [CREATE, UPDATE, DELETE], resources: [judgeledgers]}
  validations:
    - expression: >-
        request.operation == 'DELETE'
        && authorizer.group('admissionregistration.k8s.io').resource('validatingadmissionpolicies').check('delete').allowed()
      reason: Forbidden
      message: >-
        Only the Judgeguard operator writes JudgeLedgers, and it deletes them after the chart's ledger.retentionDays.
        To restore them from a backup, add its user to the chart's trustedWriters.

{{ include "judgeguard.protection" (list . "configmaps") }}
    - name: reserved-name
      expression: object.metadata.name.startsWith('judgeguard-sidecar-') || object.metadata.name.startsWith('judgeguard-run-')
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}
  validations:
    # Whoever may remove this policy is let through, and the operator then undoes the edit.
    - expression: >-
        (oldObject != null && object.?data == oldObject.?data && object.?binaryData == oldObject.?binaryData
          && object.?immutable == oldObject.?immutable)
        || authorizer.group('admissionregistration.k8s.io').resource('validatingadmissionpolicies').check('delete').allowed()
      reason: Forbidden
      message: >-
        Only the Judgeguard operator writes ConfigMaps named judgeguard-sidecar-* and judgeguard-run-*.
        Edit the JudgePolicy or JudgeBinding instead, or choose another name.

{{ include "judgeguard.protection" (list . "jobs") }}
    - name: reserved-label
      expression: >-
        [object, oldObject].exists(job, job != null && ('judgeguard.dev/job' in job.metadata.?labels.orValue({})
          || 'judgeguard.dev/job' in job.spec.template.?metadata.?labels.orValue({})))
  matchConstraints:
    resourceRules:
      - {apiGroups: [batch], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [jobs]}
  validations:
    - expression: >-
        oldObject != null && object.spec == oldObject.spec
        && object.metadata.?labels[?'judgeguard.dev/job'] == oldObject.metadata.?labels[?'judgeguard.dev/job']
      reason: Forbidden
      message: Only the Judgeguard operator makes or edits Jobs labelled judgeguard.dev/job. Remove that label.

{{ include "judgeguard.protection" (list . "job-pods") }}
  # By selector, because the API server copies the whole pod for any expression, which would slow every pod's creation.
  matchConstraints:
    objectSelector:
      matchExpressions:
        - {key: judgeguard.dev/job, operator: Exists}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  validations:
    - expression: >-
        request.userInfo.username in ['system:serviceaccount:kube-system:job-controller', 'system:kube-controller-manager']
        && object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'Job')
      reason: Forbidden
      message: The label judgeguard.dev/job is for the Judgeguard operator's own Jobs. Remove it.

{{ include "judgeguard.protection" (list . "pods") }}
    - name: reserved-label
      expression: >-
        [object, oldObject].exists(pod,
          ['judgeguard.dev/job', 'judgeguard.dev/binding'].exists(key, key in pod.metadata.?labels.orValue({})))
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods, pods/ephemeralcontainers]}
  variables:
    - name: evaluates
      expression: "'judgeguard.dev/job' in object.metadata.?labels.orValue({})"
  validations:
    - expression: >-
        ['job', 'binding', 'policy', 'digest'].all(name,
          object.metadata.?labels[?('judgeguard.dev/' + name)] == oldObject.metadata.?labels[?('judgeguard.dev/' + name)])
      reason: Forbidden
      message: The labels that Judgeguard sets on a pod cannot be changed. Recreate the pod instead.
    - expression: >-
        object.spec.?initContainers.orValue([]).filter(c, variables.evaluates || c.name == 'judgeguard').map(c, c.image)
        == oldObject.spec.?initContainers.orValue([]).filter(c, variables.evaluates || c.name == 'judgeguard').map(c, c.image)
        && (!variables.evaluates || object.spec.containers.map(c, c.image) == oldObject.spec.containers.map(c, c.image))
      reason: Forbidden
      message: The image of a Judgeguard container cannot be changed in a running pod.
    - expression: >-
        object.spec.?ephemeralContainers.orValue([]).all(c, !variables.evaluates
          && c.?targetContainerName.orValue('') != 'judgeguard'
          && c.?volumeMounts.orValue([]).all(mount, !mount.name.startsWith('judgeguard-')))
      reason: Forbidden
      message: A debug container cannot reach into a Judgeguard container or its volumes, which hold keys.

{{ include "judgeguard.protection" (list . "required") }}
  # The webhook holds this label where it runs. This holds it in the namespaces that the webhook never sees.
  matchConstraints:
    objectSelector:
      matchLabels: {judgeguard.dev/required: "true"}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  validations:
    - expression: "'judgeguard.dev/binding' in object.metadata.labels"
      reason: Forbidden
      message: >-
        This pod is labelled judgeguard.dev/required=true, but no JudgeBinding selects it. Apply a binding whose
        podSelector matches it, and label the namespace judgeguard.dev/injection=enabled.
