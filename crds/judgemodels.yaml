# Generated from the source by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: judgemodels.judgeguard.dev
spec:
  group: judgeguard.dev
  names:
    kind: JudgeModel
    plural: judgemodels
    singular: judgemodel
    shortNames:
    - jm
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
    - name: Approved
      type: boolean
      jsonPath: .spec.approved
    - name: API
      type: string
      jsonPath: .spec.api
    - name: Model
      type: string
      jsonPath: .spec.model
    - name: Task
      type: string
      jsonPath: .spec.task
      priority: 1
    - name: Endpoint
      type: string
      jsonPath: .spec.endpoint
      priority: 1
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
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
        description: A judge that policies may use, and what it costs.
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
              approved:
                description: Whether policies may use it. False withdraws it from running pods too.
                type: boolean
              task:
                default: Verdicts
                description: Verdicts for a judge; Embeddings for a screen's model.
                enum:
                - Verdicts
                - Embeddings
                type: string
              credentialKey:
                maxLength: 253
                minLength: 1
                pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                type: string
                description: The key of the binding's Secret to call it with.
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
                    description: 'AWS: the region to sign for. Unset, the one in the URL''s host, or else the pod''s AWS_REGION.'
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
                default: {}
                description: Where it may be used. Empty means anywhere.
              units:
                properties:
                  perCall:
                    default: 1
                    description: Units for each step of a call.
                    maximum: 1000000.0
                    minimum: 0
                    type: number
                  tokensPerStep:
                    minimum: 1
                    type: integer
                    description: Tokens in one step. Unset, every call is one step.
                  perThousandInputTokens:
                    default: 0
                    description: Units for 1,000 input tokens.
                    maximum: 1000000.0
                    minimum: 0
                    type: number
                  perThousandOutputTokens:
                    default: 0
                    description: Units for 1,000 output tokens.
                    maximum: 1000000.0
                    minimum: 0
                    type: number
                type: object
                default: {}
                description: What a call costs.
            required:
            - endpoint
            - model
            - approved
            type: object
            x-kubernetes-validations:
            - fieldPath: .deployment
              message: 'deployment is required when api is AzureOpenAI: set it to the Azure deployment''s name'
              rule: self.api != 'AzureOpenAI' || has(self.deployment)
            - fieldPath: .api
              message: 'api is immutable: add another JudgeModel and point the policy at it'
              rule: has(self.api) == has(oldSelf.api) && (!has(self.api) || self.api == oldSelf.api)
            - fieldPath: .endpoint
              message: 'endpoint is immutable: add another JudgeModel and point the policy at it'
              rule: has(self.endpoint) == has(oldSelf.endpoint) && (!has(self.endpoint) || self.endpoint == oldSelf.endpoint)
            - fieldPath: .model
              message: 'model is immutable: add another JudgeModel and point the policy at it'
              rule: has(self.model) == has(oldSelf.model) && (!has(self.model) || self.model == oldSelf.model)
            - fieldPath: .deployment
              message: 'deployment is immutable: add another JudgeModel and point the policy at it'
              rule: has(self.deployment) == has(oldSelf.deployment) && (!has(self.deployment) || self.deployment == oldSelf.deployment)
            - fieldPath: .expectedModel
              message: 'expectedModel is immutable: add another JudgeModel and point the policy at it'
              rule: has(self.expectedModel) == has(oldSelf.expectedModel) && (!has(self.expectedModel) || self.expectedModel
                == oldSelf.expectedModel)
            - fieldPath: .parameters
              message: 'parameters is immutable: add another JudgeModel and point the policy at it'
              rule: has(self.parameters) == has(oldSelf.parameters) && (!has(self.parameters) || self.parameters == oldSelf.parameters)
            - fieldPath: .azureApiVersion
              message: 'azureApiVersion is immutable: add another JudgeModel and point the policy at it'
              rule: has(self.azureApiVersion) == has(oldSelf.azureApiVersion) && (!has(self.azureApiVersion) || self.azureApiVersion
                == oldSelf.azureApiVersion)
            - fieldPath: .structuredOutput
              message: 'structuredOutput is immutable: add another JudgeModel and point the policy at it'
              rule: has(self.structuredOutput) == has(oldSelf.structuredOutput) && (!has(self.structuredOutput) || self.structuredOutput
                == oldSelf.structuredOutput)
            - fieldPath: .task
              message: 'task is immutable: add another JudgeModel and point the policy at it'
              rule: has(self.task) == has(oldSelf.task) && (!has(self.task) || self.task == oldSelf.task)
            - fieldPath: .identity
              message: 'set credentialKey or identity, not both: remove one'
              rule: '!has(self.credentialKey) || !has(self.identity)'
            - fieldPath: .api
              message: 'the Anthropic API gives no embeddings: set api to one that does, such as OpenAI'
              rule: self.task != 'Embeddings' || self.api != 'Anthropic'
            description: The judge. Its identity cannot be edited.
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
              usedBy:
                default: []
                description: Up to 100 policies that name it or whose revision uses it.
                items:
                  type: string
                type: array
            type: object
            default: {}
            description: Who uses it.
