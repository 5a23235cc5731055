# Generated from the source by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: judgeledgers.judgeguard.dev
spec:
  group: judgeguard.dev
  names:
    kind: JudgeLedger
    plural: judgeledgers
    singular: judgeledger
    shortNames:
    - jl
  scope: Cluster
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources: {}
    additionalPrinterColumns:
    - name: Namespace
      type: string
      jsonPath: .spec.namespace
    - name: Binding
      type: string
      jsonPath: .spec.binding
    - name: As of
      type: string
      jsonPath: .spec.asOf
    - name: Deleted
      type: string
      jsonPath: .spec.deletedAt
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: A binding's usage and what it enforced when, or a configuration that was in force. The operator writes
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
              namespace:
                description: The binding's namespace.
                type: string
              binding:
                description: The binding. One that is made again under this name carries on.
                type: string
              asOf:
                description: When this was written.
                type: string
              deletedAt:
                type: string
                description: When the operator saw that the binding was gone.
              enforcingSince:
                type: string
                description: When every policy first had an active revision.
              traffic:
                description: The binding's, as last seen.
                enum:
                - Production
                - Evaluation
                type: string
              budget:
                properties:
                  units:
                    description: What all of the binding's pods together may spend in a period.
                    maximum: 1000000000000.0
                    minimum: 0
                    type: number
                  period:
                    description: A UTC day or month.
                    enum:
                    - Daily
                    - Monthly
                    type: string
                  startsAt:
                    description: The UTC time at which a period starts.
                    pattern: ^([01][0-9]|2[0-3]):[0-5][0-9]$
                    type: string
                  onExhausted:
                    description: 'Once it is spent: answer 429, or let traffic through and record it as skipped.'
                    enum:
                    - Block
                    - Allow
                    type: string
                required:
                - units
                type: object
                description: The binding's, as last seen.
              period:
                description: The period that is open.
                type: string
              usage:
                description: Newest first. Older periods have less detail, and exact sums.
                items:
                  description: What was spent in one period, while the labels were these.
                  properties:
                    period:
                      description: The month, as YYYY-MM, or under a daily budget the day, as YYYY-MM-DD.
                      type: string
                    namespaceLabels:
                      description: The namespace's labels at the time.
                      type: object
                      additionalProperties:
                        type: string
                    bindingLabels:
                      description: The binding's labels at the time.
                      type: object
                      additionalProperties:
                        type: string
                    agent:
                      description: The agent's own model calls.
                      properties:
                        calls:
                          description: Model calls that were relayed.
                          exclusiveMaximum: true
                          minimum: 0
                          type: integer
                          maximum: 9007199254740992
                        inputTokens:
                          description: Tokens that the agent sent.
                          exclusiveMaximum: true
                          minimum: 0
                          type: integer
                          maximum: 9007199254740992
                        outputTokens:
                          description: Tokens that the model wrote.
                          exclusiveMaximum: true
                          minimum: 0
                          type: integer
                          maximum: 9007199254740992
                        estimatedCalls:
                          description: Calls whose tokens are estimated, as none were reported.
                          exclusiveMaximum: true
                          minimum: 0
                          type: integer
                          maximum: 9007199254740992
                      type: object
                    breakdown:
                      description: What judging cost. Counts of 0 are left out.
                      items:
                        properties:
                          checks:
                            description: Decision records written, whatever their outcome.
                            exclusiveMaximum: true
                            minimum: 0
                            type: integer
                            maximum: 9007199254740992
                          violations:
                            description: Checks that found a violation.
                            exclusiveMaximum: true
                            minimum: 0
                            type: integer
                            maximum: 9007199254740992
                          errors:
                            description: Checks that reached no verdict.
                            exclusiveMaximum: true
                            minimum: 0
                            type: integer
                            maximum: 9007199254740992
                          skipped:
                            description: Checks that were not made.
                            exclusiveMaximum: true
                            minimum: 0
                            type: integer
                            maximum: 9007199254740992
                          cached:
                            description: Checks answered with no call of their own.
                            exclusiveMaximum: true
                            minimum: 0
                            type: integer
                            maximum: 9007199254740992
                          calls:
                            description: Calls to the judge, retries included.
                            exclusiveMaximum: true
                            minimum: 0
                            type: integer
                            maximum: 9007199254740992
                          inputTokens:
                            description: Tokens sent to the judge.
                            exclusiveMaximum: true
                            minimum: 0
                            type: integer
                            maximum: 9007199254740992
                          outputTokens:
                            description: Tokens that the judge wrote.
                            exclusiveMaximum: true
                            minimum: 0
                            type: integer
                            maximum: 9007199254740992
                          estimatedCalls:
                            description: Calls whose tokens are estimated, as none were reported.
                            exclusiveMaximum: true
                            minimum: 0
                            type: integer
                            maximum: 9007199254740992
                          units:
                            description: Their cost, as an exact decimal.
                            type: string
                          policy:
                            description: The policy.
                            maxLength: 253
                            type: string
                          digest:
                            description: Its revision.
                            maxLength: 253
                            type: string
                          judge:
                            description: The JudgeModel.
                            maxLength: 253
                            type: string
                          scope:
                            description: Agent, Llm, Tool or Embedding.
                            maxLength: 253
                            type: string
                          stage:
                            description: Pre or Post.
                            maxLength: 253
                            type: string
                          purpose:
                            description: Why the checks were made.
                            enum:
                            - enforcement
                            - shadow
                            - evaluation
                            type: string
                          source:
                            description: The guarded pods, or the operator's Jobs.
                            enum:
                            - Pods
                            - Jobs
                            type: string
                          mandate:
                            maxLength: 253
                            type: string
                            description: The JudgeMandate that the policy came from, if any.
                        required:
                        - policy
                        - digest
                        - judge
                        - scope
                        - stage
                        - purpose
                        type: object
                      type: array
                  required:
                  - period
                  type: object
                type: array
              enforced:
                description: Oldest first. Earlier ones are in archives.
                items:
                  description: One revision's time in force in one binding.
                  properties:
                    policy:
                      description: The policy, as decision records name it.
                      type: string
                    digest:
                      description: The revision. The JudgeLedger revision.HEX has its configuration.
                      type: string
                    since:
                      description: When it became active.
                      type: string
                    until:
                      type: string
                      description: When it was replaced or dropped. Unset while it is active.
                    mandate:
                      type: string
                      description: The JudgeMandate that it came from, if any.
                    judge:
                      type: string
                      description: The JudgeModel that it called when it became active.
                    author:
                      type: string
                      description: Whose edit made the revision.
                    approvedBy:
                      description: Who had approved it when it became active.
                      items:
                        type: string
                      type: array
                    evaluation:
                      description: Its figures, if it was evaluated.
                      properties:
                        outcome:
                          description: Passed or Failed.
                          type: string
                        cases:
                          description: How many cases there were.
                          type: integer
                        casesHash:
                          description: The hash of the cases.
                          type: string
                        recall:
                          type: number
                          description: The share of violating cases that were flagged.
                        falsePositiveRate:
                          type: number
                          description: The share of compliant cases not passed.
                        finishedAt:
                          type: string
                          description: When it ended.
                      required:
                      - outcome
                      - cases
                      - casesHash
                      type: object
                  required:
                  - policy
                  - digest
                  - since
                  type: object
                type: array
              suspensions:
                description: Oldest first. Earlier ones are in archives.
                items:
                  properties:
                    policy:
                      description: The policy, as decision records name it.
                      type: string
                    name:
                      description: The JudgeSuspension.
                      type: string
                    suspendedBy:
                      type: string
                      description: Who made it.
                    reason:
                      description: Why.
                      type: string
                    since:
                      description: When the sidecars were told of it.
                      type: string
                    until:
                      description: When it ends, or ended.
                      type: string
                    ended:
                      description: It has run out, was deleted, or gave way to a longer one.
                      type: boolean
                  required:
                  - policy
                  - name
                  - reason
                  - since
                  - until
                  type: object
                type: array
              recordedAt:
                description: When `enforced` or `suspensions` last changed.
                type: string
              counted:
                description: For the operator's own use.
                properties:
                  position:
                    description: The last posting of the operator's journal that the sums include.
                    type: integer
                  sidecars:
                    description: The last report of each sidecar, as gzipped JSON in base64.
                    type: string
                  jobs:
                    description: How much of each evaluation Job's cost the sums include.
                    type: object
                    additionalProperties:
                      properties:
                        checks:
                          description: Decision records written, whatever their outcome.
                          exclusiveMaximum: true
                          minimum: 0
                          type: integer
                          maximum: 9007199254740992
                        violations:
                          description: Checks that found a violation.
                          exclusiveMaximum: true
                          minimum: 0
                          type: integer
                          maximum: 9007199254740992
                        errors:
                          description: Checks that reached no verdict.
                          exclusiveMaximum: true
                          minimum: 0
                          type: integer
                          maximum: 9007199254740992
                        skipped:
                          description: Checks that were not made.
                          exclusiveMaximum: true
                          minimum: 0
                          type: integer
                          maximum: 9007199254740992
                        cached:
                          description: Checks answered with no call of their own.
                          exclusiveMaximum: true
                          minimum: 0
                          type: integer
                          maximum: 9007199254740992
                        calls:
                          description: Calls to the judge, retries included.
                          exclusiveMaximum: true
                          minimum: 0
                          type: integer
                          maximum: 9007199254740992
                        inputTokens:
                          description: Tokens sent to the judge.
                          exclusiveMaximum: true
                          minimum: 0
                          type: integer
                          maximum: 9007199254740992
                        outputTokens:
                          description: Tokens that the judge wrote.
                          exclusiveMaximum: true
                          minimum: 0
                          type: integer
                          maximum: 9007199254740992
                        estimatedCalls:
                          description: Calls whose tokens are estimated, as none were reported.
                          exclusiveMaximum: true
                          minimum: 0
                          type: integer
                          maximum: 9007199254740992
                        units:
                          description: Their cost, as an exact decimal.
                          type: string
                      type: object
                  trials:
                    description: The counts of shadow trials that are under way.
                    items:
                      properties:
                        id:
                          description: Names the trial.
                          maxLength: 253
                          type: string
                        checks:
                          description: Checks on which the two revisions were compared.
                          exclusiveMaximum: true
                          minimum: 0
                          type: integer
                          maximum: 9007199254740992
                        disagreements:
                          description: Those on which they differed.
                          exclusiveMaximum: true
                          minimum: 0
                          type: integer
                          maximum: 9007199254740992
                      required:
                      - id
                      type: object
                    type: array
                type: object
              configuration:
                type: object
                description: 'In a revision''s ledger alone: all that its digest is taken of.'
                x-kubernetes-preserve-unknown-fields: true
            required:
            - asOf
            type: object
            description: The books.
