# Generated from the source by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: judgeapprovals.judgeguard.dev
spec:
  group: judgeguard.dev
  names:
    kind: JudgeApproval
    plural: judgeapprovals
    singular: judgeapproval
    shortNames:
    - ja
    categories:
    - judgeguard
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources: {}
    additionalPrinterColumns:
    - name: Policy
      type: string
      jsonPath: .spec.policy
    - name: Approver
      type: string
      jsonPath: .spec.approver
    - name: Digest
      type: string
      jsonPath: .spec.digest
    - name: Binding
      type: string
      jsonPath: .spec.binding
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: Approves one revision of a policy, or one edit of a protected binding, in the name of whoever creates
          it.
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
            properties:
              name:
                type: string
                maxLength: 253
          spec:
            properties:
              policy:
                maxLength: 253
                minLength: 1
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
                description: A JudgePolicy in the approval's namespace.
              binding:
                maxLength: 253
                minLength: 1
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
                description: 'In place of a policy: a JudgeBinding there, which is to be weakened or deleted.'
              digest:
                description: The policy's revision or the binding's edit that is approved, and no other.
                maxLength: 71
                pattern: ^sha256:[0-9a-f]{64}$
                type: string
              comment:
                maxLength: 2000
                type: string
                description: Why, or a link to the review.
              approver:
                maxLength: 1024
                type: string
                description: 'Who made it. Leave it out: admission sets it from the request.'
            required:
            - digest
            type: object
            x-kubernetes-validations:
            - message: 'a JudgeApproval cannot be edited: delete it to withdraw it, or make another'
              rule: self == oldSelf
            - message: set policy or binding, and not both
              rule: has(self.policy) != has(self.binding)
            description: What is approved, and by whom.
