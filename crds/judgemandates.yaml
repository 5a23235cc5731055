# Generated from the source by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: judgemandates.judgeguard.dev
spec:
  group: judgeguard.dev
  names:
    kind: JudgeMandate
    plural: judgemandates
    singular: judgemandate
    shortNames:
    - jmd
    categories:
    - judgeguard
  scope: Cluster
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Covered
      type: integer
      jsonPath: .status.covered
    - name: Pending
      type: integer
      jsonPath: .status.pending
    - name: Uncovered
      type: integer
      jsonPath: .status.uncovered
    - name: Exempt
      type: integer
      jsonPath: .status.exempt
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: Policies that every binding in the selected namespaces enforces, and that no binding can weaken.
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
                maxLength: 63
          spec:
            properties:
              namespaceSelector:
                properties:
                  matchLabels:
                    default: {}
                    description: Labels that must all be equal.
                    maxProperties: 64
                    type: object
                    additionalProperties:
                      maxLength: 63
                      type: string
                  matchExpressions:
                    default: []
                    description: Requirements that must all hold.
                    items:
                      properties:
                        key:
                          description: The label's key.
                          maxLength: 317
                          minLength: 1
                          type: string
                        operator:
                          description: How the label is compared.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          default: []
                          description: The values, for In and NotIn.
                          items:
                            maxLength: 63
                            type: string
                          maxItems: 256
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: In and NotIn need values; Exists and DoesNotExist take none
                        rule: (self.operator in ['In', 'NotIn']) == (size(self.values) > 0)
                    maxItems: 64
                    type: array
                type: object
                description: The namespaces that it applies to. Empty means all of them.
              policies:
                description: The policies that every binding there enforces, besides its own.
                items:
                  properties:
                    namespace:
                      description: Where the policy is kept, evaluated and approved.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    name:
                      description: A JudgePolicy in that namespace.
                      maxLength: 253
                      minLength: 1
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    digest:
                      maxLength: 71
                      pattern: ^sha256:[0-9a-f]{64}$
                      type: string
                      description: Pins one of its revisions, which is how to roll back.
                  required:
                  - namespace
                  - name
                  type: object
                maxItems: 16
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - namespace
                - name
                x-kubernetes-list-type: map
              rollout:
                properties:
                  requireEvaluation:
                    default: true
                    description: Activate only revisions that pass their evaluation.
                    type: boolean
                  requiredApprovals:
                    default: 0
                    description: JudgeApprovals needed in the policy's namespace, not from its authors.
                    maximum: 20
                    minimum: 0
                    type: integer
                type: object
                default: {}
                description: The gates that a revision passes, once.
              credentialsSecretRef:
                properties:
                  name:
                    description: The object's name.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                required:
                - name
                type: object
                description: The Secret, in each policy's own namespace, with the keys for its evaluation.
              evaluationServiceAccountName:
                maxLength: 253
                minLength: 1
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
                description: The service account there, for evaluation Jobs whose JudgeModel has an identity.
              podSelector:
                properties:
                  matchLabels:
                    default: {}
                    description: Labels that must all be equal.
                    maxProperties: 64
                    type: object
                    additionalProperties:
                      maxLength: 63
                      type: string
                  matchExpressions:
                    default: []
                    description: Requirements that must all hold.
                    items:
                      properties:
                        key:
                          description: The label's key.
                          maxLength: 317
                          minLength: 1
                          type: string
                        operator:
                          description: How the label is compared.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          default: []
                          description: The values, for In and NotIn.
                          items:
                            maxLength: 63
                            type: string
                          maxItems: 256
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: In and NotIn need values; Exists and DoesNotExist take none
                        rule: (self.operator in ['In', 'NotIn']) == (size(self.values) > 0)
                    maxItems: 64
                    type: array
                type: object
                description: Such pods are refused unless a binding selects them. Empty means every pod.
              allowedUnjudgedRoutes:
                default: []
                description: The unjudgedRoutes that bindings may keep, such as /embeddings or /files/*. Others are closed.
                items:
                  maxLength: 256
                  minLength: 1
                  type: string
                maxItems: 64
                type: array
              exemptions:
                default: []
                description: Selected namespaces that it leaves alone, for a time.
                items:
                  properties:
                    namespace:
                      description: The namespace that the mandate leaves alone.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    reason:
                      description: Why, or a link to the decision.
                      maxLength: 500
                      minLength: 1
                      pattern: \S
                      type: string
                    until:
                      description: When it ends by itself, such as 2027-03-01T00:00:00Z.
                      format: date-time
                      maxLength: 40
                      pattern: ^[2-8][0-9]{3}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]{1,9})?(Z|[-+][0-9]{2}:[0-9]{2})$
                      type: string
                  required:
                  - namespace
                  - reason
                  - until
                  type: object
                maxItems: 500
                type: array
                x-kubernetes-list-map-keys:
                - namespace
                x-kubernetes-list-type: map
            required:
            - namespaceSelector
            - policies
            type: object
            description: The policies, and where they apply.
          status:
            properties:
              observedGeneration:
                default: -1
                description: The generation that this status describes.
                type: integer
              conditions:
                default: []
                description: Conditions, as kstatus reads them.
                items:
                  properties:
                    type:
                      description: What the condition is about, such as Ready, Reconciling or Stalled.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      description: Why, as one word for programs.
                      type: string
                    message:
                      description: Why, and what to do next.
                      type: string
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                    observedGeneration:
                      description: The generation that the condition describes.
                      type: integer
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  - observedGeneration
                  type: object
                type: array
              policies:
                default: []
                description: What has passed its gates, and what waits.
                items:
                  properties:
                    name:
                      description: The policy. A mandate's has its namespace too, as in security/no-cards.
                      type: string
                    mandate:
                      type: string
                      description: The JudgeMandate that it comes from, if any.
                    activeDigest:
                      type: string
                      description: The revision that is enforced.
                    activeSince:
                      type: string
                      description: When it became active.
                    approvedBy:
                      default: []
                      description: Who had approved it when it became active.
                      items:
                        type: string
                      type: array
                    judge:
                      type: string
                      description: The JudgeModel that the active revision calls.
                    embedder:
                      type: string
                      description: The JudgeModel that its screen calls.
                    stoppedShare:
                      type: number
                      description: 'The share of violations that it stops: recall times sampleRate, or 0 for Log.'
                    stoppingNote:
                      type: string
                      description: The same in words, if it samples or only logs.
                    candidateDigest:
                      type: string
                      description: The revision that would replace it.
                    gate:
                      type: string
                      description: The gate that the candidate waits on, or failed.
                    message:
                      type: string
                      description: Why, and what to do next.
                    history:
                      default: []
                      description: The last 20 revisions that were active, newest first.
                      items:
                        properties:
                          digest:
                            description: The revision.
                            type: string
                          since:
                            description: When it became active.
                            type: string
                          until:
                            description: When it was replaced.
                            type: string
                          approvedBy:
                            default: []
                            description: Who had approved it.
                            items:
                              type: string
                            type: array
                        required:
                        - digest
                        - since
                        - until
                        type: object
                      type: array
                  required:
                  - name
                  type: object
                type: array
              covered:
                default: 0
                description: Bindings whose pods all enforce the active revisions.
                type: integer
              pending:
                default: 0
                description: Bindings that wait for a first revision, or for their pods to follow.
                type: integer
              uncovered:
                default: 0
                description: Bindings that need someone's help, and selected namespaces that lack a binding.
                type: integer
              exempt:
                default: 0
                description: Bindings in exempt namespaces. A namespace with none counts as one.
                type: integer
              gaps:
                default: []
                description: The first 20 that are uncovered, then pending.
                items:
                  properties:
                    namespace:
                      description: A selected namespace.
                      type: string
                    binding:
                      type: string
                      description: Its binding. Unset if what is lacking is a binding.
                    state:
                      description: Uncovered or Pending.
                      enum:
                      - Covered
                      - Pending
                      - Uncovered
                      - Exempt
                      type: string
                    reason:
                      description: Why, as one word for programs.
                      type: string
                    message:
                      description: Why, and what to do next.
                      type: string
                  required:
                  - namespace
                  - state
                  - reason
                  - message
                  type: object
                type: array
              suspensions:
                default: []
                description: Those in force, and then the last 20 that have ended, newest first.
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
                      default: false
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
            type: object
            default: {}
            description: What is active, and how far it got.
