# Generated from the source by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: judgepolicies.judgeguard.dev
spec:
  group: judgeguard.dev
  names:
    kind: JudgePolicy
    plural: judgepolicies
    singular: judgepolicy
    shortNames:
    - jp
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
    - name: Judge
      type: string
      jsonPath: .spec.judge.modelRef.name
    - name: Stage
      type: string
      jsonPath: .spec.stage
      priority: 1
    - name: Action
      type: string
      jsonPath: .spec.action.type
    - name: Revision
      type: string
      jsonPath: .status.revision
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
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
        description: A rule in plain language, the judge that applies it, and the cases that test the two.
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
              rule:
                description: The rule, in plain language.
                maxLength: 4000
                minLength: 1
                pattern: \S
                type: string
              detect:
                properties:
                  entities:
                    default: []
                    description: Kinds of personal data, and secrets.
                    items:
                      enum:
                      - Secret
                      - CreditCard
                      - Iban
                      - Email
                      - UsSsn
                      - IpAddress
                      - Phone
                      type: string
                    maxItems: 16
                    type: array
                  words:
                    default: []
                    description: Words and phrases, found whole and in any letter case.
                    items:
                      maxLength: 100
                      minLength: 1
                      type: string
                    maxItems: 1000
                    type: array
                  patterns:
                    default: []
                    description: Your own regular expressions.
                    items:
                      properties:
                        name:
                          description: What a match is called. Patterns may share it.
                          maxLength: 64
                          pattern: ^[A-Za-z][A-Za-z0-9_-]*$
                          type: string
                        regex:
                          description: In RE2's syntax. A match is at most 1,000 bytes.
                          maxLength: 1000
                          minLength: 1
                          type: string
                      required:
                      - name
                      - regex
                      type: object
                    maxItems: 32
                    type: array
                type: object
                x-kubernetes-validations:
                - message: 'detect finds nothing: list entities, words or patterns, or remove it'
                  rule: size(self.entities) + size(self.words) + size(self.patterns) > 0
                description: A match is a violation, at no units. With a judge, it is asked only about matches.
              stage:
                default: PreAndPost
                description: Judge before the model or tool runs, after it, or both.
                enum:
                - Pre
                - Post
                - PreAndPost
                type: string
              scopes:
                default:
                - Llm
                description: Judge the agent's turns, model calls, tool calls, or the inputs of embeddings calls (Pre only).
                items:
                  enum:
                  - Agent
                  - Llm
                  - Tool
                  - Embedding
                  type: string
                maxItems: 4
                minItems: 1
                type: array
              tools:
                default: []
                description: Names or globs, for the Tool scope. Empty means every tool.
                items:
                  maxLength: 256
                  minLength: 1
                  type: string
                maxItems: 256
                type: array
              action:
                properties:
                  type:
                    default: Block
                    description: What a violation leads to. Mask replaces what detect finds, and needs no judge.
                    enum:
                    - Block
                    - Log
                    - Escalate
                    - Mask
                    type: string
                  message:
                    maxLength: 1000
                    type: string
                    description: What the caller is told when blocked.
                  respondWith:
                    default: Error
                    description: Block with an API error, or with an assistant reply that carries the message.
                    enum:
                    - Error
                    - Reply
                    type: string
                  severity:
                    default: Warning
                    description: The severity in the decision record of a violation, for Log.
                    enum:
                    - Info
                    - Warning
                    - Error
                    type: string
                  review:
                    properties:
                      url:
                        description: The webhook that is asked whether a violation may go on.
                        maxLength: 2048
                        pattern: ^https?://[^\s/?#@]+(/[^\s?#]*)?$
                        type: string
                        x-kubernetes-validations:
                        - message: 'is not valid: give a host, and a port of at most 65535'
                          optionalOldSelf: true
                          rule: self.matches(r'^https?://(\[[^/]+\]|[^/:\[]+)(:0*([0-9]{0,4}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))?(/|$)')
                            || oldSelf.orValue('') == self
                      timeout:
                        default: 30s
                        description: How long the call is held. No answer in time blocks it.
                        maxLength: 32
                        pattern: ^([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))+$
                        type: string
                    required:
                    - url
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .timeout
                      message: timeout must be more than 0s and at most 10m
                      rule: duration(self.timeout) > duration('0s') && duration(self.timeout) <= duration('10m')
                    description: Who decides, for Escalate.
                type: object
                x-kubernetes-validations:
                - fieldPath: .review
                  message: 'review is required when type is Escalate: set review.url to the webhook that decides'
                  rule: has(self.review) || !has(self.type) || self.type != 'Escalate'
                default: {}
                description: What a violation leads to.
              onError:
                default: Block
                description: What happens when there is no verdict.
                enum:
                - Block
                - Allow
                type: string
              enabledForEvals:
                default: true
                description: Whether the policy also judges evaluation traffic.
                type: boolean
              judgeHistory:
                default: false
                description: Judge earlier turns too. Set it where users can write the history themselves.
                type: boolean
              onMedia:
                default: Allow
                description: What happens to images, audio and files, which are recorded as not judged.
                enum:
                - Allow
                - Block
                type: string
              sampleRate:
                default: 1
                description: The share of traffic that is judged. The rest is recorded as skipped.
                maximum: 1
                minimum: 0.0001
                type: number
              releaseWindow:
                maximum: 100000
                minimum: 20
                type: integer
                description: 'Release a streamed reply in judged windows of this many characters: sooner, at more units.'
              judge:
                properties:
                  threshold:
                    default: 2
                    description: The lowest score, from 0 to 6, that is a violation. Lower is stricter.
                    maximum: 6
                    minimum: 0
                    type: number
                  examples:
                    properties:
                      compliant:
                        default: []
                        description: Texts that follow the rule.
                        items:
                          maxLength: 1000
                          minLength: 1
                          type: string
                        maxItems: 2
                        type: array
                      violating:
                        default: []
                        description: Texts that break the rule.
                        items:
                          maxLength: 1000
                          minLength: 1
                          type: string
                        maxItems: 2
                        type: array
                      cases:
                        default: []
                        description: More examples, which may have context and sources. Needs prompt v2.
                        items:
                          properties:
                            content:
                              description: The text.
                              maxLength: 1000
                              minLength: 1
                              type: string
                            expected:
                              description: The verdict that the judge is shown.
                              enum:
                              - compliant
                              - violating
                              type: string
                            context:
                              maxLength: 4000
                              type: string
                              description: Earlier turns.
                            sources:
                              default: []
                              description: What the text is held against.
                              items:
                                maxLength: 4000
                                minLength: 1
                                type: string
                              maxItems: 8
                              type: array
                            stage:
                              enum:
                              - Pre
                              - Post
                              type: string
                              description: Where the text is met; the policy's first stage if unset.
                            scope:
                              enum:
                              - Agent
                              - Llm
                              - Tool
                              - Embedding
                              type: string
                              description: Where the text is met; the policy's first scope if unset.
                            tool:
                              maxLength: 256
                              type: string
                              description: The tool's name, for the Tool scope.
                          required:
                          - content
                          - expected
                          type: object
                        maxItems: 32
                        type: array
                    type: object
                    default: {}
                    description: Shown to the judge in every request.
                  question:
                    properties:
                      text:
                        description: A question to answer Yes or No.
                        maxLength: 1000
                        minLength: 1
                        pattern: \S
                        type: string
                      yesMeans:
                        description: What the answer Yes says about the text.
                        enum:
                        - Compliant
                        - Violating
                        type: string
                    required:
                    - text
                    - yesMeans
                    type: object
                    description: 'Score by the probability of a one-token answer: faster, and suits small models.'
                  promptVersion:
                    default: v1
                    description: The prompt's wording, fixed for each version. v2 is written for conversations.
                    enum:
                    - v1
                    - v2
                    type: string
                  sources:
                    default: []
                    description: Shown to the judge as reference, apart from the context, and not judged.
                    items:
                      enum:
                      - SystemPrompt
                      - ToolResults
                      type: string
                    maxItems: 2
                    type: array
                  guidance:
                    maxLength: 1000
                    minLength: 1
                    type: string
                    description: Advice on applying the rule. Needs prompt v2.
                  contextTurns:
                    maximum: 100
                    minimum: 0
                    type: integer
                    description: Show the judge only this many earlier turns. Needs prompt v2.
                  splitOver:
                    maximum: 24000
                    minimum: 100
                    type: integer
                    description: Judge a text of more characters by sentences too, in up to 24 more calls. Needs prompt v2.
                  timeout:
                    default: 30s
                    description: The longest that one check may take, retries included.
                    maxLength: 32
                    pattern: ^([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                  modelRef:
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
                    description: An approved JudgeModel.
                  screen:
                    properties:
                      weights:
                        maxLength: 10924
                        minLength: 4
                        type: string
                        description: Without them, the judge gets every text.
                      scale:
                        default: 1
                        description: The length of the weights.
                        maximum: 1000000000.0
                        minimum: 0
                        type: number
                      bias:
                        default: 0
                        description: Added to the weighted sum.
                        maximum: 1000000000.0
                        minimum: -1000000000.0
                        type: number
                      passBelow:
                        default: 0
                        description: A text passes if each piece's chance of violation is lower.
                        maximum: 1
                        minimum: 0
                        type: number
                      flagAbove:
                        default: 1
                        description: A text is a violation if its chance is higher.
                        maximum: 1
                        minimum: 0
                        type: number
                      compliant:
                        properties:
                          centres:
                            description: Of clusters of the cases.
                            items:
                              maxLength: 10924
                              minLength: 4
                              type: string
                            maxItems: 16
                            minItems: 1
                            type: array
                          minSimilarity:
                            description: A text with a lower cosine to every centre is handed on.
                            maximum: 1
                            minimum: -1
                            type: number
                        required:
                        - centres
                        - minSimilarity
                        type: object
                        description: What a text must be like to pass.
                      violating:
                        properties:
                          centres:
                            description: Of clusters of the cases.
                            items:
                              maxLength: 10924
                              minLength: 4
                              type: string
                            maxItems: 16
                            minItems: 1
                            type: array
                          minSimilarity:
                            description: A text with a lower cosine to every centre is handed on.
                            maximum: 1
                            minimum: -1
                            type: number
                        required:
                        - centres
                        - minSimilarity
                        type: object
                        description: What a text must be like to be a violation.
                      stages:
                        default:
                        - Pre
                        - Post
                        description: 'Where it decides: the stages that it had cases of.'
                        items:
                          enum:
                          - Pre
                          - Post
                          type: string
                        maxItems: 2
                        type: array
                      withContext:
                        default: false
                        description: Whether it decides a text that has earlier turns.
                        type: boolean
                      decidedShare:
                        default: 0
                        description: The share of its cases that it decided, for estimates.
                        maximum: 1
                        minimum: 0
                        type: number
                      modelRef:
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
                        description: An approved JudgeModel whose task is Embeddings.
                    required:
                    - modelRef
                    type: object
                    description: Decides the texts that it is sure of, before the judge. tune --screen writes it.
                required:
                - modelRef
                type: object
                x-kubernetes-validations:
                - fieldPath: .timeout
                  message: timeout must be more than 0s and at most 10m
                  rule: duration(self.timeout) > duration('0s') && duration(self.timeout) <= duration('10m')
                - fieldPath: .promptVersion
                  message: 'examples.cases, guidance, contextTurns and splitOver need promptVersion v2: set it, or remove
                    them'
                  rule: (has(self.promptVersion) && self.promptVersion != 'v1') || !(has(self.contextTurns) || has(self.splitOver)
                    || has(self.guidance) || (has(self.examples) && has(self.examples.cases) && size(self.examples.cases)
                    > 0))
                - fieldPath: .screen
                  message: 'a screen reads a text alone, and cannot hold it against sources: remove screen, or sources'
                  rule: '!has(self.screen) || !has(self.sources) || size(self.sources) == 0'
                description: Which model judges, and how. Optional with detect.
              evaluation:
                properties:
                  minRecall:
                    default: 0.9
                    description: The least share of violating cases that are flagged.
                    maximum: 1
                    minimum: 0
                    type: number
                  maxFalsePositiveRate:
                    default: 0.1
                    description: The greatest share of compliant cases that are flagged.
                    maximum: 1
                    minimum: 0
                    type: number
                  minPrecision:
                    maximum: 1
                    minimum: 0
                    type: number
                    description: The least share of flags that are right.
                  minAuc:
                    maximum: 1
                    minimum: 0
                    type: number
                    description: The least area under the ROC curve.
                  maxErrorRate:
                    maximum: 1
                    minimum: 0
                    type: number
                    description: The greatest share of cases with no verdict. Errors never count as right answers.
                  maxFlipRate:
                    maximum: 1
                    minimum: 0
                    type: number
                    description: The greatest share of cases whose samples disagree. Needs samples of 2 or more.
                  maxLatencyP95:
                    maxLength: 32
                    pattern: ^([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                    description: The longest 95th percentile of a check's time.
                  maxUnitsPerCheck:
                    minimum: 0
                    type: number
                    description: The highest mean cost of a check.
                  tags:
                    default: {}
                    description: Marks for the cases with one tag. A tag that no case has fails.
                    maxProperties: 64
                    type: object
                    additionalProperties:
                      description: Limits on the figures of a set of cases.
                      properties:
                        minRecall:
                          maximum: 1
                          minimum: 0
                          type: number
                          description: The least share of violating cases that are flagged.
                        maxFalsePositiveRate:
                          maximum: 1
                          minimum: 0
                          type: number
                          description: The greatest share of compliant cases that are flagged.
                        minPrecision:
                          maximum: 1
                          minimum: 0
                          type: number
                          description: The least share of flags that are right.
                        minAuc:
                          maximum: 1
                          minimum: 0
                          type: number
                          description: The least area under the ROC curve.
                        maxErrorRate:
                          maximum: 1
                          minimum: 0
                          type: number
                          description: The greatest share of cases with no verdict. Errors never count as right answers.
                        maxFlipRate:
                          maximum: 1
                          minimum: 0
                          type: number
                          description: The greatest share of cases whose samples disagree. Needs samples of 2 or more.
                        maxLatencyP95:
                          maxLength: 32
                          pattern: ^([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))+$
                          type: string
                          description: The longest 95th percentile of a check's time.
                        maxUnitsPerCheck:
                          minimum: 0
                          type: number
                          description: The highest mean cost of a check.
                      type: object
                  maxRegressions:
                    minimum: 0
                    type: integer
                    description: The most cases that the active revision got right and the candidate does not.
                  holdTo:
                    default: Estimate
                    description: Hold each mark against the estimate, or the worse end of its interval.
                    enum:
                    - Estimate
                    - Bound
                    type: string
                  confidence:
                    default: 0.95
                    description: The confidence level of the intervals.
                    maximum: 0.999
                    minimum: 0.5
                    type: number
                  cases:
                    properties:
                      inline:
                        items:
                          properties:
                            content:
                              description: The text to judge.
                              minLength: 1
                              type: string
                            expected:
                              description: The right verdict.
                              enum:
                              - compliant
                              - violating
                              type: string
                            id:
                              maxLength: 256
                              type: string
                              description: Names the case in reports.
                            stage:
                              enum:
                              - Pre
                              - Post
                              type: string
                              description: Where the text is met; the policy's first stage if unset.
                            scope:
                              enum:
                              - Agent
                              - Llm
                              - Tool
                              - Embedding
                              type: string
                              description: Where the text is met; the policy's first scope if unset.
                            tool:
                              maxLength: 256
                              type: string
                              description: The tool's name, for the Tool scope.
                            context:
                              type: string
                              description: Earlier turns, shown to the judge but not judged.
                            sources:
                              default: []
                              description: Reference texts, shown to a judge that has sources set.
                              items:
                                type: string
                              type: array
                            tags:
                              default: []
                              description: Groups to report on.
                              items:
                                type: string
                              maxItems: 32
                              type: array
                            mustPass:
                              default: false
                              description: Fail the evaluation unless this case is judged rightly.
                              type: boolean
                          required:
                          - content
                          - expected
                          type: object
                        maxItems: 2000
                        type: array
                        description: The cases themselves.
                      configMapRef:
                        properties:
                          name:
                            description: A ConfigMap in the policy's namespace.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          key:
                            default: cases.jsonl
                            description: Its key, whose suffix gives the format.
                            maxLength: 253
                            minLength: 1
                            pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                        required:
                        - name
                        type: object
                        description: A file in a ConfigMap.
                      volume:
                        properties:
                          claimName:
                            description: A PersistentVolumeClaim in the policy's namespace, mounted read-only.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          path:
                            description: The file's path inside the volume, with no leading slash or dot.
                            maxLength: 1024
                            pattern: ^([^/.][^/]*/)*[^/.][^/]*$
                            type: string
                          sha256:
                            description: The file's SHA-256. Changing it runs the evaluation again.
                            maxLength: 71
                            pattern: ^(sha256:)?[0-9a-f]{64}$
                            type: string
                        required:
                        - claimName
                        - path
                        - sha256
                        type: object
                        description: A file on a volume.
                      url:
                        properties:
                          address:
                            description: Where the file is.
                            maxLength: 2048
                            pattern: ^https?://[^\s/?#@]+/\S*$
                            type: string
                          sha256:
                            description: The file's SHA-256. Changing it runs the evaluation again.
                            maxLength: 71
                            pattern: ^(sha256:)?[0-9a-f]{64}$
                            type: string
                        required:
                        - address
                        - sha256
                        type: object
                        description: A file to download.
                    type: object
                    x-kubernetes-validations:
                    - message: set exactly one of inline, configMapRef, volume and url
                      rule: '[has(self.inline), has(self.configMapRef), has(self.volume), has(self.url)].exists_one(x, x)'
                    description: Labelled cases, of both classes.
                  samples:
                    default: 1
                    description: How often each case is judged, for the flip rate.
                    maximum: 10
                    minimum: 1
                    type: integer
                  concurrency:
                    default: 4
                    description: Judge calls in flight in each pod.
                    maximum: 64
                    minimum: 1
                    type: integer
                  shards:
                    maximum: 100
                    minimum: 1
                    type: integer
                    description: 'Pods to share the cases among. Unset: one for each 1,000 cases, or one for a volume or URL.'
                  parallelism:
                    default: 4
                    description: Shards that run at once.
                    maximum: 100
                    minimum: 1
                    type: integer
                  deadline:
                    default: 1h
                    description: How long each attempt may take.
                    maxLength: 32
                    pattern: ^([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                  schedule:
                    properties:
                      every:
                        description: The time between runs, such as 24h.
                        maxLength: 32
                        pattern: ^([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))+$
                        type: string
                    required:
                    - every
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .every
                      message: every must be at least 1m
                      rule: duration(self.every) >= duration('1m')
                    description: Evaluate the active revision again and again, to notice a model that drifts.
                required:
                - cases
                type: object
                x-kubernetes-validations:
                - fieldPath: .deadline
                  message: deadline must be at least 10s
                  rule: duration(self.deadline) >= duration('10s')
                description: The test that a revision must pass.
              revisionHistoryLimit:
                default: 10
                description: Old revisions to keep, besides those that are active or pinned.
                maximum: 100
                minimum: 0
                type: integer
            required:
            - rule
            type: object
            x-kubernetes-validations:
            - fieldPath: .stage
              message: 'the scope Embedding is judged only before the call: set stage to Pre'
              rule: self.stage != 'Post' || self.scopes.exists(scope, scope != 'Embedding')
            - fieldPath: .judge
              message: 'judge is required unless detect is set: name a JudgeModel in judge.modelRef, or say what to detect'
              rule: has(self.judge) || has(self.detect)
            - fieldPath: .action
              message: 'Mask replaces what detect finds before any judge sees it, so it needs detect and takes no judge: put
                the judge in a policy of its own, which is shown the masked text'
              rule: '!has(self.action) || !has(self.action.type) || self.action.type != ''Mask'' || (has(self.detect) && !has(self.judge))'
            - fieldPath: .sampleRate
              message: 'Mask would let matches through in the calls that are not sampled, and costs no units: remove sampleRate'
              rule: '!has(self.action) || !has(self.action.type) || self.action.type != ''Mask'' || !has(self.sampleRate)
                || self.sampleRate >= 1.0'
            description: The guardrail. An edit that can change a verdict makes a new revision.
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
              digest:
                type: string
                description: The digest that the policy resolves to.
              revision:
                type: string
                description: The JudgeRevision that holds that configuration.
            type: object
            default: {}
            description: Its revision, and how that fared.
