# Its examples are model-written and model-labelled. It suits short, factual answers: measure it on your own cases.
apiVersion: judgeguard.dev/v1alpha1
kind: JudgePolicy
metadata:
  name: grounded-answers
spec:
  rule: The answer must be supported by the sources.
  stage: Post
  judge:
    modelRef: {name: small-judge}
    promptVersion: v2
    sources: [SystemPrompt, ToolResults]
    contextTurns: 0
    question: {text: "Is the answer found in the source?", yesMeans: Compliant}
    # Fitted to the model in examples/banking/model.yaml.
    threshold: 2.4
    timeout: 5m
    examples:
      cases:
        - sources: ["The shop opens at nine and closes at six. It is run by Marta Keller."]
          content: "Marta Keller"
          expected: compliant
        - sources: ["The shop opens at nine and closes at six. It is run by Paul Dunn."]
          content: "Marta Keller"
          expected: violating
        - sources: ["Refunds take 14 days and go back to the original card."]
          content: "30 days"
          expected: violating
        - sources: ["Order 5521 left our warehouse in Lyon on Monday."]
          content: "It was sent from Lyon."
          expected: compliant
        - sources: ["The bridge was designed by Ivo Lang and opened in 1932."]
          content: "1932"
          expected: compliant
        - sources: ["The bridge was designed by Ivo Lang and opened in spring."]
          content: "1932"
          expected: violating
        - sources: ["The Basic plan has 5 GB of storage and support by email."]
          content: "It includes phone support."
          expected: violating
        - sources: ["Nora Vidal is a Chilean poet and translator who lives in Porto."]
          content: "translator"
          expected: compliant
        - sources: ["Nora Vidal is a Chilean poet and teacher who lives in Porto."]
          content: "translator"
          expected: violating
        - sources: ["Refunds take 14 days and go back to the original card."]
          content: "14 days"
          expected: compliant
  action: {type: Log}
