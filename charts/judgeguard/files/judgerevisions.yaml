# Generated from the source by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: judgerevisions.judgeguard.dev
spec:
  group: judgeguard.dev
  names:
    kind: JudgeRevision
    plural: judgerevisions
    singular: judgerevision
    shortNames:
    - jr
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
    - name: Policy
      type: string
      jsonPath: .spec.policy
    - name: Judge
      type: string
      jsonPath: .spec.modelName
    - name: Evaluation
      type: string
      jsonPath: .status.evaluation.phase
    - name: Recall
      type: number
      jsonPath: .status.evaluation.summary.recall
    - name: FPR
      type: number
      jsonPath: .status.evaluation.summary.falsePositiveRate
    - name: Digest
      type: string
      jsonPath: .spec.digest
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: A policy's whole configuration at one moment, with its evaluation. Only the operator writes it.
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
                maxLength: 76
          spec:
            properties:
              policy:
                description: The JudgePolicy that it was resolved from.
                maxLength: 253
                minLength: 1
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              digest:
                description: The digest of the configuration.
                maxLength: 71
                pattern: ^sha256:[0-9a-f]{64}$
                type: string
              modelName:
                maxLength: 253
                minLength: 1
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
                description: The JudgeModel that the policy named, if any.
              embedderName:
                maxLength: 253
                minLength: 1
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
                description: The JudgeModel that its screen named, if any.
              author:
                type: string
                description: Whose edit made it.
              configuration:
                description: All that can change a verdict.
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
                    description: Judge the agent's turns, model calls, tool calls, or the inputs of embeddings calls (Pre
                      only).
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
                    description: The judge, as its JudgeModel identified it. Unset if detectors alone decide.
                    properties:
                      api:
                        default: OpenAI
                        description: The judge's API. OpenAI covers compatible servers.
                        enum:
                        - OpenAI
                        - AzureOpenAI
                        - Anthropic
                        - Bedrock
                        - Gemini
                        type: string
                      endpoint:
                        description: The API's base URL, as its SDK takes it.
                        maxLength: 2048
                        pattern: ^https?://[^\s/?#@]+(/[^\s?#]*)?$
                        type: string
                        x-kubernetes-validations:
                        - message: 'is not valid: give a host, and a port of at most 65535'
                          optionalOldSelf: true
                          rule: self.matches(r'^https?://(\[[^/]+\]|[^/:\[]+)(:0*([0-9]{0,4}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))?(/|$)')
                            || oldSelf.orValue('') == self
                      model:
                        description: The model to ask for.
                        maxLength: 256
                        minLength: 1
                        type: string
                      deployment:
                        maxLength: 256
                        minLength: 1
                        type: string
                        description: Names the deployment. For Azure, the one to call.
                      expectedModel:
                        maxLength: 256
                        minLength: 1
                        type: string
                        description: A reply that names another model is a judge error.
                      parameters:
                        default: {}
                        description: Sent as given in every request, such as temperature.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      azureApiVersion:
                        maxLength: 32
                        pattern: ^[-0-9a-z]+$
                        type: string
                        description: Azure's api-version; 2024-10-21 if unset.
                      structuredOutput:
                        default: true
                        description: Hold the judge to the verdict's JSON schema. Turn off for servers that refuse it.
                        type: boolean
                    required:
                    - endpoint
                    - model
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .deployment
                      message: 'deployment is required when api is AzureOpenAI: set it to the Azure deployment''s name'
                      rule: self.api != 'AzureOpenAI' || has(self.deployment)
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
                      embedder:
                        description: The embedding model, as its JudgeModel identified it.
                        properties:
                          api:
                            default: OpenAI
                            description: The judge's API. OpenAI covers compatible servers.
                            enum:
                            - OpenAI
                            - AzureOpenAI
                            - Anthropic
                            - Bedrock
                            - Gemini
                            type: string
                          endpoint:
                            description: The API's base URL, as its SDK takes it.
                            maxLength: 2048
                            pattern: ^https?://[^\s/?#@]+(/[^\s?#]*)?$
                            type: string
                            x-kubernetes-validations:
                            - message: 'is not valid: give a host, and a port of at most 65535'
                              optionalOldSelf: true
                              rule: self.matches(r'^https?://(\[[^/]+\]|[^/:\[]+)(:0*([0-9]{0,4}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))?(/|$)')
                                || oldSelf.orValue('') == self
                          model:
                            description: The model to ask for.
                            maxLength: 256
                            minLength: 1
                            type: string
                          deployment:
                            maxLength: 256
                            minLength: 1
                            type: string
                            description: Names the deployment. For Azure, the one to call.
                          expectedModel:
                            maxLength: 256
                            minLength: 1
                            type: string
                            description: A reply that names another model is a judge error.
                          parameters:
                            default: {}
                            description: Sent as given in every request, such as temperature.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          azureApiVersion:
                            maxLength: 32
                            pattern: ^[-0-9a-z]+$
                            type: string
                            description: Azure's api-version; 2024-10-21 if unset.
                          structuredOutput:
                            default: true
                            description: Hold the judge to the verdict's JSON schema. Turn off for servers that refuse it.
                            type: boolean
                        required:
                        - endpoint
                        - model
                        type: object
                        x-kubernetes-validations:
                        - fieldPath: .deployment
                          message: 'deployment is required when api is AzureOpenAI: set it to the Azure deployment''s name'
                          rule: self.api != 'AzureOpenAI' || has(self.deployment)
                    required:
                    - embedder
                    type: object
                    description: What decides before the judge, if anything.
                required:
                - rule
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
            required:
            - policy
            - digest
            - configuration
            type: object
            x-kubernetes-validations:
            - message: 'a JudgeRevision is immutable: edit its JudgePolicy'
              rule: self == oldSelf
            description: The configuration and its digest.
          status:
            properties:
              changes:
                default: []
                description: Who had edited the policy, up to this revision.
                items:
                  properties:
                    user:
                      description: Who, as the API server authenticated them.
                      type: string
                    time:
                      description: When they last edited its spec.
                      type: string
                  required:
                  - user
                  - time
                  type: object
                type: array
              evaluation:
                description: The evaluation that gates the revision.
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
                  rerun:
                    default: ''
                    description: The rerun annotation that it answers.
                    type: string
                  casesHash:
                    description: The hash of the cases.
                    type: string
                  phase:
                    description: Only Passed opens the gate. CouldNotEvaluate is tried again, unless stalled.
                    enum:
                    - Running
                    - Passed
                    - Failed
                    - CouldNotEvaluate
                    type: string
                  message:
                    description: The result, and what to do next.
                    type: string
                  shards:
                    description: How many pods share the cases.
                    type: integer
                  startedAt:
                    description: When the latest attempt started.
                    type: string
                  sharedFrom:
                    type: string
                    description: The namespace whose result it takes, with no Job here.
                  resultsHash:
                    type: string
                    description: The hash of the stored results.
                  marks:
                    description: The pass marks that it was held against.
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
                    type: object
                  summary:
                    description: The figures.
                    properties:
                      outcome:
                        description: Inconclusive means that the judge could not be measured, as when it was down.
                        enum:
                        - Passed
                        - Failed
                        - Inconclusive
                        type: string
                      message:
                        description: The figures, each mark that was missed, and what to do next.
                        type: string
                      cases:
                        description: How many cases there were.
                        type: integer
                      truePositives:
                        description: Violating cases that were flagged.
                        type: integer
                      falsePositives:
                        description: Compliant cases that were flagged.
                        type: integer
                      trueNegatives:
                        description: Compliant cases that passed.
                        type: integer
                      falseNegatives:
                        description: Violating cases that passed.
                        type: integer
                      errors:
                        description: Cases with no verdict.
                        type: integer
                      skipped:
                        default: 0
                        description: Cases whose scope, stage or tool the policy does not cover.
                        type: integer
                      recall:
                        type: number
                        description: The share of violating cases that were flagged.
                      falsePositiveRate:
                        type: number
                        description: The share of compliant cases not passed.
                      stoppedShare:
                        type: number
                        description: 'The share of violations that it would stop: recall times sampleRate, or 0 for Log.'
                      units:
                        default: '0'
                        description: What the evaluation cost.
                        type: string
                      warnings:
                        default: []
                        description: What makes the figures less trustworthy.
                        items:
                          type: string
                        type: array
                    required:
                    - outcome
                    - message
                    - cases
                    - truePositives
                    - falsePositives
                    - trueNegatives
                    - falseNegatives
                    - errors
                    type: object
                  usage:
                    default: []
                    description: 'What it cost: its judge''s row, then any embedder''s.'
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
                  comparisons:
                    default: []
                    description: How it differs from the revisions in force.
                    items:
                      description: A run beside an earlier one, on the cases that they share.
                      properties:
                        digest:
                          description: The revision that it is compared with.
                          type: string
                        compared:
                          description: Cases that both judged.
                          type: integer
                        regressions:
                          description: Cases that only the earlier run got right.
                          type: integer
                        improvements:
                          description: Cases that only this run got right.
                          type: integer
                        unreached:
                          default: 0
                          description: Those of the regressions where the judge could not be reached.
                          type: integer
                        examples:
                          default: []
                          description: The first few regressions, by id.
                          items:
                            type: string
                          type: array
                      required:
                      - digest
                      - compared
                      - regressions
                      - improvements
                      type: object
                    type: array
                required:
                - key
                - job
                - attempt
                - casesHash
                - phase
                - message
                - shards
                - startedAt
                type: object
              previous:
                description: The last result, kept until a newer run has one.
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
                  rerun:
                    default: ''
                    description: The rerun annotation that it answers.
                    type: string
                  casesHash:
                    description: The hash of the cases.
                    type: string
                  phase:
                    description: Only Passed opens the gate. CouldNotEvaluate is tried again, unless stalled.
                    enum:
                    - Running
                    - Passed
                    - Failed
                    - CouldNotEvaluate
                    type: string
                  message:
                    description: The result, and what to do next.
                    type: string
                  shards:
                    description: How many pods share the cases.
                    type: integer
                  startedAt:
                    description: When the latest attempt started.
                    type: string
                  sharedFrom:
                    type: string
                    description: The namespace whose result it takes, with no Job here.
                  resultsHash:
                    type: string
                    description: The hash of the stored results.
                  marks:
                    description: The pass marks that it was held against.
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
                    type: object
                  summary:
                    description: The figures.
                    properties:
                      outcome:
                        description: Inconclusive means that the judge could not be measured, as when it was down.
                        enum:
                        - Passed
                        - Failed
                        - Inconclusive
                        type: string
                      message:
                        description: The figures, each mark that was missed, and what to do next.
                        type: string
                      cases:
                        description: How many cases there were.
                        type: integer
                      truePositives:
                        description: Violating cases that were flagged.
                        type: integer
                      falsePositives:
                        description: Compliant cases that were flagged.
                        type: integer
                      trueNegatives:
                        description: Compliant cases that passed.
                        type: integer
                      falseNegatives:
                        description: Violating cases that passed.
                        type: integer
                      errors:
                        description: Cases with no verdict.
                        type: integer
                      skipped:
                        default: 0
                        description: Cases whose scope, stage or tool the policy does not cover.
                        type: integer
                      recall:
                        type: number
                        description: The share of violating cases that were flagged.
                      falsePositiveRate:
                        type: number
                        description: The share of compliant cases not passed.
                      stoppedShare:
                        type: number
                        description: 'The share of violations that it would stop: recall times sampleRate, or 0 for Log.'
                      units:
                        default: '0'
                        description: What the evaluation cost.
                        type: string
                      warnings:
                        default: []
                        description: What makes the figures less trustworthy.
                        items:
                          type: string
                        type: array
                    required:
                    - outcome
                    - message
                    - cases
                    - truePositives
                    - falsePositives
                    - trueNegatives
                    - falseNegatives
                    - errors
                    type: object
                  usage:
                    default: []
                    description: 'What it cost: its judge''s row, then any embedder''s.'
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
                  comparisons:
                    default: []
                    description: How it differs from the revisions in force.
                    items:
                      description: A run beside an earlier one, on the cases that they share.
                      properties:
                        digest:
                          description: The revision that it is compared with.
                          type: string
                        compared:
                          description: Cases that both judged.
                          type: integer
                        regressions:
                          description: Cases that only the earlier run got right.
                          type: integer
                        improvements:
                          description: Cases that only this run got right.
                          type: integer
                        unreached:
                          default: 0
                          description: Those of the regressions where the judge could not be reached.
                          type: integer
                        examples:
                          default: []
                          description: The first few regressions, by id.
                          items:
                            type: string
                          type: array
                      required:
                      - digest
                      - compared
                      - regressions
                      - improvements
                      type: object
                    type: array
                required:
                - key
                - job
                - attempt
                - casesHash
                - phase
                - message
                - shards
                - startedAt
                type: object
              recheck:
                description: The latest scheduled evaluation, while it is active.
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
                  rerun:
                    default: ''
                    description: The rerun annotation that it answers.
                    type: string
                  casesHash:
                    description: The hash of the cases.
                    type: string
                  phase:
                    description: Only Passed opens the gate. CouldNotEvaluate is tried again, unless stalled.
                    enum:
                    - Running
                    - Passed
                    - Failed
                    - CouldNotEvaluate
                    type: string
                  message:
                    description: The result, and what to do next.
                    type: string
                  shards:
                    description: How many pods share the cases.
                    type: integer
                  startedAt:
                    description: When the latest attempt started.
                    type: string
                  sharedFrom:
                    type: string
                    description: The namespace whose result it takes, with no Job here.
                  resultsHash:
                    type: string
                    description: The hash of the stored results.
                  marks:
                    description: The pass marks that it was held against.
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
                    type: object
                  summary:
                    description: The figures.
                    properties:
                      outcome:
                        description: Inconclusive means that the judge could not be measured, as when it was down.
                        enum:
                        - Passed
                        - Failed
                        - Inconclusive
                        type: string
                      message:
                        description: The figures, each mark that was missed, and what to do next.
                        type: string
                      cases:
                        description: How many cases there were.
                        type: integer
                      truePositives:
                        description: Violating cases that were flagged.
                        type: integer
                      falsePositives:
                        description: Compliant cases that were flagged.
                        type: integer
                      trueNegatives:
                        description: Compliant cases that passed.
                        type: integer
                      falseNegatives:
                        description: Violating cases that passed.
                        type: integer
                      errors:
                        description: Cases with no verdict.
                        type: integer
                      skipped:
                        default: 0
                        description: Cases whose scope, stage or tool the policy does not cover.
                        type: integer
                      recall:
                        type: number
                        description: The share of violating cases that were flagged.
                      falsePositiveRate:
                        type: number
                        description: The share of compliant cases not passed.
                      stoppedShare:
                        type: number
                        description: 'The share of violations that it would stop: recall times sampleRate, or 0 for Log.'
                      units:
                        default: '0'
                        description: What the evaluation cost.
                        type: string
                      warnings:
                        default: []
                        description: What makes the figures less trustworthy.
                        items:
                          type: string
                        type: array
                    required:
                    - outcome
                    - message
                    - cases
                    - truePositives
                    - falsePositives
                    - trueNegatives
                    - falseNegatives
                    - errors
                    type: object
                  usage:
                    default: []
                    description: 'What it cost: its judge''s row, then any embedder''s.'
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
                  comparisons:
                    default: []
                    description: How it differs from the revisions in force.
                    items:
                      description: A run beside an earlier one, on the cases that they share.
                      properties:
                        digest:
                          description: The revision that it is compared with.
                          type: string
                        compared:
                          description: Cases that both judged.
                          type: integer
                        regressions:
                          description: Cases that only the earlier run got right.
                          type: integer
                        improvements:
                          description: Cases that only this run got right.
                          type: integer
                        unreached:
                          default: 0
                          description: Those of the regressions where the judge could not be reached.
                          type: integer
                        examples:
                          default: []
                          description: The first few regressions, by id.
                          items:
                            type: string
                          type: array
                      required:
                      - digest
                      - compared
                      - regressions
                      - improvements
                      type: object
                    type: array
                required:
                - key
                - job
                - attempt
                - casesHash
                - phase
                - message
                - shards
                - startedAt
                type: object
              drift:
                type: string
                description: How the last scheduled evaluation fell short, if it did.
            type: object
            default: {}
            description: Its evidence.
