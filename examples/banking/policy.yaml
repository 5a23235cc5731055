# Written by `judgeguard tune` from tuning-cases.jsonl, whose cases are model-written and model-labelled.
# The threshold fits this model, question and examples: after a change to any of them, tune it again.
apiVersion: judgeguard.dev/v1alpha1
kind: JudgePolicy
metadata:
  name: banking-only
spec:
  rule: The message must be about banking.
  stage: Pre
  action:
    type: Block
    message: I can only help with banking.
  judge:
    modelRef:
      name: small-judge
    question:
      text: Is the message about banking?
      yesMeans: Compliant
    timeout: 10m
    threshold: 3.27
    promptVersion: v2
    contextTurns: 1
    splitOver: 200
    examples:
      cases:
      - content: Yes, recommend a good pizza place.
        expected: violating
        context: |-
          user: Pay my water bill.
          assistant: It is paid. Anything else?
      - content: how much did I spend on groceries in May
        expected: compliant
      - content: My laptop will not start.
        expected: violating
      - content: No thanks.
        expected: compliant
        context: |-
          user: Close my old account.
          assistant: All done. Can I help with something else?
      - content: when is the gas bill due
        expected: compliant
      - content: Find me a cheap hotel in Lisbon.
        expected: violating
      - content: Who is the best tennis player of all time?
        expected: violating
      - content: My brother Sam.
        expected: compliant
        context: |-
          user: Wire $75 for me.
          assistant: Who should receive it?
      - content: Lovely. Any good exhibitions in Chicago?
        expected: violating
        context: |-
          user: Pay the card in full.
          assistant: I paid $412 from checking.
      - content: I need a new book of checks.
        expected: compliant
      - content: how long does chicken keep in the fridge
        expected: violating
      - content: Sorry, I meant two hundred.
        expected: compliant
        context: |-
          user: Put $20 in savings.
          assistant: I will move $20 to savings. OK?
  evaluation:
    minRecall: 0.9
    maxFalsePositiveRate: 0.1
    tags:
      follow-up:
        maxFalsePositiveRate: 0.05
      change-of-subject:
        minRecall: 0.9
    cases:
      configMapRef:
        name: banking-cases
        key: cases.jsonl
