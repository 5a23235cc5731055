# Generated from the source by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: judgesuspensions.judgeguard.dev
spec:
  group: judgeguard.dev
  names:
    kind: JudgeSuspension
    plural: judgesuspensions
    singular: judgesuspension
    shortNames:
    - js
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
    - name: Until
      type: string
      jsonPath: .spec.until
    - name: By
      type: string
      jsonPath: .spec.suspendedBy
    - name: Reason
      type: string
      jsonPath: .spec.reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: Makes a policy log in place of its action, for at most 24 hours and with no approvals.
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
                description: A JudgePolicy in the suspension's namespace, at whichever revision is active.
                maxLength: 253
                minLength: 1
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              until:
                description: When it ends, such as 2027-01-05T03:40:00Z. At most 24 hours after it is made.
                format: date-time
                maxLength: 40
                pattern: ^[2-8][0-9]{3}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]{1,9})?(Z|[-+][0-9]{2}:[0-9]{2})$
                type: string
              reason:
                description: Why, or a link to the incident.
                maxLength: 500
                minLength: 1
                pattern: \S
                type: string
              suspendedBy:
                maxLength: 1024
                type: string
                description: 'Who made it. Leave it out: admission sets it from the request.'
            required:
            - policy
            - until
            - reason
            type: object
            x-kubernetes-validations:
            - message: 'a JudgeSuspension cannot be edited: delete it to end it, or make another to extend it'
              rule: self == oldSelf
            description: What is suspended, until when, why and by whom.
