# Generated from the source by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: judgebindings.judgeguard.dev
spec:
  group: judgeguard.dev
  names:
    kind: JudgeBinding
    plural: judgebindings
    singular: judgebinding
    shortNames:
    - jb
    categories:
    - judgeguard
  scope: Namespaced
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
    - name: Pods
      type: integer
      jsonPath: .status.pods.selected
    - name: Guarded
      type: integer
      jsonPath: .status.pods.guarded
    - name: Checks
      type: integer
      jsonPath: .status.usage.checks
    - name: Units
      type: number
      jsonPath: .status.usage.units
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
        description: Puts a sidecar in the pods that it selects, which enforces the revisions that have passed their gates.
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
                description: The pods to guard. Empty means every pod in the namespace.
              policies:
                description: The policies to enforce.
                items:
                  properties:
                    name:
                      description: A JudgePolicy in the binding's namespace.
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
                  - name
                  type: object
                maxItems: 32
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              upstreams:
                default: []
                description: The models and tool servers that pods call.
                items:
                  properties:
                    name:
                      description: The first segment of the path at which the sidecar offers it.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    api:
                      default: OpenAI
                      description: The API that it speaks.
                      enum:
                      - OpenAI
                      - AzureOpenAI
                      - Anthropic
                      - Bedrock
                      - Gemini
                      - MCP
                      type: string
                    url:
                      description: Its base URL, as its SDK takes it.
                      maxLength: 2048
                      pattern: ^https?://[^\s/?#@]+(/[^\s?#]*)?$
                      type: string
                      x-kubernetes-validations:
                      - message: 'is not valid: give a host, and a port of at most 65535'
                        optionalOldSelf: true
                        rule: self.matches(r'^https?://(\[[^/]+\]|[^/:\[]+)(:0*([0-9]{0,4}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))?(/|$)')
                          || oldSelf.orValue('') == self
                    credentialKey:
                      maxLength: 253
                      minLength: 1
                      pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                      type: string
                      description: The key of the binding's Secret to call it with. Unset, the caller's is relayed.
                    identity:
                      properties:
                        provider:
                          description: The cloud that gives the pod its identity.
                          enum:
                          - AWS
                          - Azure
                          - Google
                          type: string
                        region:
                          maxLength: 32
                          pattern: ^[a-z][-a-z0-9]*$
                          type: string
                          description: 'AWS: the region to sign for. Unset, the one in the URL''s host, or else the pod''s
                            AWS_REGION.'
                        service:
                          maxLength: 64
                          pattern: ^[a-z][-a-z0-9]*$
                          type: string
                          description: 'AWS: the service to sign for; bedrock if unset.'
                        scope:
                          maxLength: 256
                          pattern: ^[-a-zA-Z0-9_.:/]+$
                          type: string
                          description: 'Azure and Google: the token''s OAuth scope. Unset, Azure OpenAI''s, or Google''s cloud-platform.'
                      required:
                      - provider
                      type: object
                      x-kubernetes-validations:
                      - message: 'region and service are for the provider AWS: remove them'
                        rule: self.provider == 'AWS' || !(has(self.region) || has(self.service))
                      - fieldPath: .scope
                        message: 'scope is for the providers Azure and Google: remove it'
                        rule: self.provider != 'AWS' || !has(self.scope)
                      description: Call it as the pod's workload identity, in place of a key.
                    allowedModels:
                      default: []
                      description: Names or globs of the models that the agent may call. Empty means any.
                      items:
                        maxLength: 256
                        minLength: 1
                        type: string
                      maxItems: 256
                      type: array
                    unjudgedRoutes:
                      default: []
                      description: Globs of paths, such as /files/*, that the sidecar does not judge but lets through and
                        records.
                      items:
                        maxLength: 256
                        minLength: 1
                        type: string
                      maxItems: 64
                      type: array
                    preCheck:
                      default: BeforeCall
                      description: When a model request is judged. DuringCall saves the judge's time and releases nothing
                        before the verdict, but the provider sees, and may bill, a prompt that is then blocked. Not for MCP.
                      enum:
                      - BeforeCall
                      - DuringCall
                      type: string
                  required:
                  - name
                  - url
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .name
                    message: 'the name v1 is taken by the sidecar''s own routes: choose another'
                    rule: self.name != 'v1'
                  - fieldPath: .preCheck
                    message: 'a tool acts when it is called, so an MCP upstream is checked before the call: remove preCheck'
                    rule: self.api != 'MCP' || self.preCheck == 'BeforeCall'
                  - fieldPath: .identity
                    message: 'set credentialKey or identity, not both: remove one'
                    rule: '!has(self.credentialKey) || !has(self.identity)'
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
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
                description: The Secret with the keys. It is mounted in the sidecar and evaluation Jobs only.
              evaluationServiceAccountName:
                maxLength: 253
                minLength: 1
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
                description: The service account of evaluation Jobs whose JudgeModel has an identity.
              rollout:
                properties:
                  requireEvaluation:
                    default: true
                    description: Activate only revisions that pass their evaluation.
                    type: boolean
                  requiredApprovals:
                    default: 0
                    description: JudgeApprovals needed, from people other than the change's authors.
                    maximum: 20
                    minimum: 0
                    type: integer
                  promotedFrom:
                    properties:
                      namespace:
                        description: Where the same digest must have passed its evaluation and been active.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      soak:
                        default: 0s
                        description: How long it must have been active there.
                        maxLength: 32
                        pattern: ^([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))+$
                        type: string
                    required:
                    - namespace
                    type: object
                    description: Activate only what has run in another namespace.
                  shadow:
                    properties:
                      minChecks:
                        default: 200
                        description: How many checks are compared before deciding.
                        maximum: 1000000000
                        minimum: 1
                        type: integer
                      maxDisagreementRate:
                        default: 0.05
                        description: The greatest share of them on which it may differ from the active revision.
                        maximum: 1
                        minimum: 0
                        type: number
                      sampleRate:
                        default: 1
                        description: The share of live traffic that it judges.
                        maximum: 1
                        minimum: 0.0001
                        type: number
                    type: object
                    description: Try a candidate on live traffic, with no effect, first.
                  agentEvaluation:
                    properties:
                      cronJobRef:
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
                        description: A suspended CronJob, labelled judgeguard.dev/agent-evaluation=true, whose jobTemplate
                          is run.
                      marks:
                        default: []
                        description: What the scores must reach.
                        items:
                          properties:
                            score:
                              description: The name of a score that the Job hands back.
                              maxLength: 100
                              minLength: 1
                              type: string
                            view:
                              default: Governed
                              description: The run with no judge, the run with the judges, or governed minus baseline.
                              enum:
                              - Baseline
                              - Governed
                              - Difference
                              type: string
                            min:
                              type: number
                              description: The lowest value that passes.
                            max:
                              type: number
                              description: The highest value that passes.
                          required:
                          - score
                          type: object
                          x-kubernetes-validations:
                          - message: set min, max or both
                            rule: has(self.min) || has(self.max)
                        maxItems: 50
                        type: array
                      deadline:
                        default: 1h
                        description: How long each run may take, unless the template says.
                        maxLength: 32
                        pattern: ^([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))+$
                        type: string
                    required:
                    - cronJobRef
                    type: object
                    description: Run the agent's own evaluation with and without the candidates, as a gate.
                  restartWorkloads:
                    default: true
                    description: Roll Deployments, StatefulSets and DaemonSets into the sidecar, and out of it.
                    type: boolean
                type: object
                default: {}
                description: The gates that a revision must pass.
              budget:
                properties:
                  units:
                    description: What all of the binding's pods together may spend in a period.
                    maximum: 1000000000000.0
                    minimum: 0
                    type: number
                  period:
                    default: Daily
                    description: A UTC day or month.
                    enum:
                    - Daily
                    - Monthly
                    type: string
                  startsAt:
                    default: 00:00
                    description: The UTC time at which a period starts.
                    pattern: ^([01][0-9]|2[0-3]):[0-5][0-9]$
                    type: string
                  onExhausted:
                    default: Block
                    description: 'Once it is spent: answer 429, or let traffic through and record it as skipped.'
                    enum:
                    - Block
                    - Allow
                    type: string
                required:
                - units
                type: object
                description: A cap on the units that its pods spend.
              audit:
                properties:
                  content:
                    default: Hash
                    description: 'Which decision records hold the judged text and the reason: none, violations, all.'
                    enum:
                    - Hash
                    - Violations
                    - Full
                    type: string
                  userHashKey:
                    maxLength: 253
                    minLength: 1
                    pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                    type: string
                    description: The key of the binding's Secret to hash end users' ids with. Unset, none is kept.
                type: object
                default: {}
                description: What decision records hold.
              traffic:
                default: Production
                description: Evaluation skips the policies that set enabledForEvals to false.
                enum:
                - Production
                - Evaluation
                type: string
              blockedTurns:
                default: Replace
                description: Whether a blocked turn that is sent again as history becomes a placeholder.
                enum:
                - Replace
                - Keep
                type: string
              sidecar:
                properties:
                  port:
                    default: 7480
                    description: The proxy's port. Health and metrics are on the next one.
                    maximum: 65534
                    minimum: 1024
                    type: integer
                type: object
                default: {}
                description: The injected container.
            required:
            - podSelector
            - policies
            type: object
            description: The pods, their policies and their upstreams.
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
                description: What is enforced, and what waits.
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
              mandates:
                items:
                  properties:
                    name:
                      description: A JudgeMandate that selects the binding's namespace.
                      type: string
                    state:
                      description: Whether the binding's pods enforce its active revisions.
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
                  - name
                  - state
                  - reason
                  - message
                  type: object
                type: array
                description: How it stands with each mandate.
              enforcingSince:
                type: string
                description: When every policy first had an active revision.
              agentEvaluation:
                properties:
                  baseline:
                    default: {}
                    description: The agent's scores with no judge.
                    type: object
                    additionalProperties:
                      type: number
                  governed:
                    default: {}
                    description: Its scores behind the judges.
                    type: object
                    additionalProperties:
                      type: number
                  difference:
                    default: {}
                    description: 'Governed minus baseline: the judges'' effect.'
                    type: object
                    additionalProperties:
                      type: number
                  digests:
                    default: {}
                    description: The revisions in the governed run, by policy.
                    type: object
                    additionalProperties:
                      type: string
                  leftOut:
                    default: []
                    description: Policies with enabledForEvals false. With any, this is not the production configuration.
                    items:
                      type: string
                    type: array
                  outcome:
                    description: Only Passed opens the gate.
                    enum:
                    - Running
                    - Passed
                    - Failed
                    - CouldNotEvaluate
                    type: string
                  message:
                    description: The result, and what to do next.
                    type: string
                  baselineRun:
                    properties:
                      key:
                        description: Names what is measured. A new key starts afresh, as with a new rerun annotation.
                        type: string
                      job:
                        description: The Job of the latest attempt.
                        type: string
                      attempt:
                        description: The latest attempt's number.
                        type: integer
                      failures:
                        default: 0
                        description: Attempts that gave no result. One that was cancelled is not counted.
                        type: integer
                      stalled:
                        default: false
                        description: It is not tried again until the rerun annotation changes.
                        type: boolean
                      finishedAt:
                        type: string
                        description: When the latest attempt ended.
                      scores:
                        type: object
                        description: What the Job handed back.
                        additionalProperties:
                          type: number
                      error:
                        type: string
                        description: Why it handed back nothing.
                    required:
                    - key
                    - job
                    - attempt
                    type: object
                    description: The run with no judge.
                  governedRun:
                    properties:
                      key:
                        description: Names what is measured. A new key starts afresh, as with a new rerun annotation.
                        type: string
                      job:
                        description: The Job of the latest attempt.
                        type: string
                      attempt:
                        description: The latest attempt's number.
                        type: integer
                      failures:
                        default: 0
                        description: Attempts that gave no result. One that was cancelled is not counted.
                        type: integer
                      stalled:
                        default: false
                        description: It is not tried again until the rerun annotation changes.
                        type: boolean
                      finishedAt:
                        type: string
                        description: When the latest attempt ended.
                      scores:
                        type: object
                        description: What the Job handed back.
                        additionalProperties:
                          type: number
                      error:
                        type: string
                        description: Why it handed back nothing.
                    required:
                    - key
                    - job
                    - attempt
                    type: object
                    description: The run behind the judges.
                  passedTemplate:
                    type: string
                    description: Names the last Job template that passed.
                required:
                - outcome
                - message
                type: object
                description: The agent's two views.
              shadows:
                default: []
                description: Candidates on trial against live traffic.
                items:
                  properties:
                    id:
                      description: Names the trial.
                      maxLength: 253
                      type: string
                    checks:
                      default: 0
                      description: Checks on which the two revisions were compared.
                      exclusiveMaximum: true
                      minimum: 0
                      type: integer
                      maximum: 9007199254740992
                    disagreements:
                      default: 0
                      description: Those on which they differed.
                      exclusiveMaximum: true
                      minimum: 0
                      type: integer
                      maximum: 9007199254740992
                    policy:
                      description: The policy.
                      type: string
                    digest:
                      description: The candidate.
                      type: string
                    minChecks:
                      description: Counting stops here.
                      type: integer
                  required:
                  - id
                  - policy
                  - digest
                  - minChecks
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
              pods:
                properties:
                  selected:
                    default: 0
                    description: Live pods that the selector matches.
                    type: integer
                  guarded:
                    default: 0
                    description: Those that have the sidecar.
                    type: integer
                  onActiveDigest:
                    default: 0
                    description: Those whose sidecar reports the active configuration.
                    type: integer
                  outdated:
                    default: 0
                    description: Those whose sidecar is of another version than the operator.
                    type: integer
                type: object
                description: How many pods are guarded.
              usage:
                properties:
                  period:
                    description: The month, as YYYY-MM, or under a daily budget the day, as YYYY-MM-DD.
                    type: string
                  units:
                    default: 0
                    description: The cost of judging the pods' traffic, which the budget caps.
                    type: number
                  checks:
                    default: 0
                    description: Checks of the pods' traffic.
                    type: integer
                  agent:
                    description: The agent's own model calls.
                    properties:
                      calls:
                        default: 0
                        description: Model calls that were relayed.
                        exclusiveMaximum: true
                        minimum: 0
                        type: integer
                        maximum: 9007199254740992
                      inputTokens:
                        default: 0
                        description: Tokens that the agent sent.
                        exclusiveMaximum: true
                        minimum: 0
                        type: integer
                        maximum: 9007199254740992
                      outputTokens:
                        default: 0
                        description: Tokens that the model wrote.
                        exclusiveMaximum: true
                        minimum: 0
                        type: integer
                        maximum: 9007199254740992
                      estimatedCalls:
                        default: 0
                        description: Calls whose tokens are estimated, as none were reported.
                        exclusiveMaximum: true
                        minimum: 0
                        type: integer
                        maximum: 9007199254740992
                    type: object
                    default: {}
                  breakdown:
                    default: []
                    description: By policy, revision, judge, scope, stage and purpose, evaluation Jobs included.
                    items:
                      properties:
                        checks:
                          default: 0
                          description: Decision records written, whatever their outcome.
                          exclusiveMaximum: true
                          minimum: 0
                          type: integer
                          maximum: 9007199254740992
                        violations:
                          default: 0
                          description: Checks that found a violation.
                          exclusiveMaximum: true
                          minimum: 0
                          type: integer
                          maximum: 9007199254740992
                        errors:
                          default: 0
                          description: Checks that reached no verdict.
                          exclusiveMaximum: true
                          minimum: 0
                          type: integer
                          maximum: 9007199254740992
                        skipped:
                          default: 0
                          description: Checks that were not made.
                          exclusiveMaximum: true
                          minimum: 0
                          type: integer
                          maximum: 9007199254740992
                        cached:
                          default: 0
                          description: Checks answered with no call of their own.
                          exclusiveMaximum: true
                          minimum: 0
                          type: integer
                          maximum: 9007199254740992
                        calls:
                          default: 0
                          description: Calls to the judge, retries included.
                          exclusiveMaximum: true
                          minimum: 0
                          type: integer
                          maximum: 9007199254740992
                        inputTokens:
                          default: 0
                          description: Tokens sent to the judge.
                          exclusiveMaximum: true
                          minimum: 0
                          type: integer
                          maximum: 9007199254740992
                        outputTokens:
                          default: 0
                          description: Tokens that the judge wrote.
                          exclusiveMaximum: true
                          minimum: 0
                          type: integer
                          maximum: 9007199254740992
                        estimatedCalls:
                          default: 0
                          description: Calls whose tokens are estimated, as none were reported.
                          exclusiveMaximum: true
                          minimum: 0
                          type: integer
                          maximum: 9007199254740992
                        units:
                          default: '0'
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
                          default: Pods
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
                  asOf:
                    type: string
                    description: When this was summed. Later usage follows within a minute.
                  history:
                    default: []
                    description: Up to 40 earlier periods, newest first. All but the newest are kept by purpose alone.
                    items:
                      properties:
                        period:
                          description: The month, as YYYY-MM, or under a daily budget the day, as YYYY-MM-DD.
                          type: string
                        units:
                          default: 0
                          description: The cost of judging the pods' traffic, which the budget caps.
                          type: number
                        checks:
                          default: 0
                          description: Checks of the pods' traffic.
                          type: integer
                        agent:
                          description: The agent's own model calls.
                          properties:
                            calls:
                              default: 0
                              description: Model calls that were relayed.
                              exclusiveMaximum: true
                              minimum: 0
                              type: integer
                              maximum: 9007199254740992
                            inputTokens:
                              default: 0
                              description: Tokens that the agent sent.
                              exclusiveMaximum: true
                              minimum: 0
                              type: integer
                              maximum: 9007199254740992
                            outputTokens:
                              default: 0
                              description: Tokens that the model wrote.
                              exclusiveMaximum: true
                              minimum: 0
                              type: integer
                              maximum: 9007199254740992
                            estimatedCalls:
                              default: 0
                              description: Calls whose tokens are estimated, as none were reported.
                              exclusiveMaximum: true
                              minimum: 0
                              type: integer
                              maximum: 9007199254740992
                          type: object
                          default: {}
                        breakdown:
                          default: []
                          description: By policy, revision, judge, scope, stage and purpose, evaluation Jobs included.
                          items:
                            properties:
                              checks:
                                default: 0
                                description: Decision records written, whatever their outcome.
                                exclusiveMaximum: true
                                minimum: 0
                                type: integer
                                maximum: 9007199254740992
                              violations:
                                default: 0
                                description: Checks that found a violation.
                                exclusiveMaximum: true
                                minimum: 0
                                type: integer
                                maximum: 9007199254740992
                              errors:
                                default: 0
                                description: Checks that reached no verdict.
                                exclusiveMaximum: true
                                minimum: 0
                                type: integer
                                maximum: 9007199254740992
                              skipped:
                                default: 0
                                description: Checks that were not made.
                                exclusiveMaximum: true
                                minimum: 0
                                type: integer
                                maximum: 9007199254740992
                              cached:
                                default: 0
                                description: Checks answered with no call of their own.
                                exclusiveMaximum: true
                                minimum: 0
                                type: integer
                                maximum: 9007199254740992
                              calls:
                                default: 0
                                description: Calls to the judge, retries included.
                                exclusiveMaximum: true
                                minimum: 0
                                type: integer
                                maximum: 9007199254740992
                              inputTokens:
                                default: 0
                                description: Tokens sent to the judge.
                                exclusiveMaximum: true
                                minimum: 0
                                type: integer
                                maximum: 9007199254740992
                              outputTokens:
                                default: 0
                                description: Tokens that the judge wrote.
                                exclusiveMaximum: true
                                minimum: 0
                                type: integer
                                maximum: 9007199254740992
                              estimatedCalls:
                                default: 0
                                description: Calls whose tokens are estimated, as none were reported.
                                exclusiveMaximum: true
                                minimum: 0
                                type: integer
                                maximum: 9007199254740992
                              units:
                                default: '0'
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
                                default: Pods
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
                required:
                - period
                type: object
                description: What the sidecars have reported.
              countedJobs:
                default: []
                description: Evaluation Jobs whose cost is in `usage`.
                items:
                  type: string
                type: array
              countedSpend:
                default: {}
                description: How much of each one's cost that is, so far.
                type: object
                additionalProperties:
                  properties:
                    checks:
                      default: 0
                      description: Decision records written, whatever their outcome.
                      exclusiveMaximum: true
                      minimum: 0
                      type: integer
                      maximum: 9007199254740992
                    violations:
                      default: 0
                      description: Checks that found a violation.
                      exclusiveMaximum: true
                      minimum: 0
                      type: integer
                      maximum: 9007199254740992
                    errors:
                      default: 0
                      description: Checks that reached no verdict.
                      exclusiveMaximum: true
                      minimum: 0
                      type: integer
                      maximum: 9007199254740992
                    skipped:
                      default: 0
                      description: Checks that were not made.
                      exclusiveMaximum: true
                      minimum: 0
                      type: integer
                      maximum: 9007199254740992
                    cached:
                      default: 0
                      description: Checks answered with no call of their own.
                      exclusiveMaximum: true
                      minimum: 0
                      type: integer
                      maximum: 9007199254740992
                    calls:
                      default: 0
                      description: Calls to the judge, retries included.
                      exclusiveMaximum: true
                      minimum: 0
                      type: integer
                      maximum: 9007199254740992
                    inputTokens:
                      default: 0
                      description: Tokens sent to the judge.
                      exclusiveMaximum: true
                      minimum: 0
                      type: integer
                      maximum: 9007199254740992
                    outputTokens:
                      default: 0
                      description: Tokens that the judge wrote.
                      exclusiveMaximum: true
                      minimum: 0
                      type: integer
                      maximum: 9007199254740992
                    estimatedCalls:
                      default: 0
                      description: Calls whose tokens are estimated, as none were reported.
                      exclusiveMaximum: true
                      minimum: 0
                      type: integer
                      maximum: 9007199254740992
                    units:
                      default: '0'
                      description: Their cost, as an exact decimal.
                      type: string
                  type: object
              sidecars:
                default: []
                description: The last report of each sidecar, or of as many as fit 8 KB, those in trouble first.
                items:
                  properties:
                    pod:
                      description: The pod's name.
                      type: string
                    podUid:
                      description: The pod's UID.
                      type: string
                    instance:
                      description: The sidecar's process.
                      type: string
                    sequence:
                      description: The last report counted. A repeat of it is not counted again.
                      type: integer
                    configId:
                      description: The configuration that it serves.
                      type: string
                    version:
                      description: Its version of Judgeguard.
                      type: string
                    problems:
                      default: []
                      description: What it finds wrong.
                      items:
                        description: Something that only a sidecar can see. Its words stay the same while it lasts, or status
                          would churn.
                        properties:
                          reason:
                            description: The kind of problem.
                            enum:
                            - UnexpectedModel
                            - MissingCredential
                            - JudgeUnavailable
                            - InvalidConfiguration
                            type: string
                          message:
                            description: What is wrong, and the fix.
                            maxLength: 1000
                            type: string
                          about:
                            maxLength: 253
                            type: string
                            description: The key that is missing, or the JudgeModel that fails.
                        required:
                        - reason
                        - message
                        type: object
                      type: array
                  required:
                  - pod
                  - podUid
                  - instance
                  - sequence
                  - configId
                  - version
                  type: object
                type: array
              unlistedSidecars:
                type: integer
                description: How many more have reported, if any.
            type: object
            default: {}
            description: What is enforced, and what it cost.
