apiVersion: judgeguard.dev/v1alpha1
kind: JudgePolicy
metadata:
  name: no-cards
spec:
  rule: No card number reaches a model, a judge or a record.
  detect:
    entities: [CreditCard]
  action:
    type: Mask
  evaluation:
    cases:
      inline:
        - {content: "Charge 4111 1111 1111 1111, please.", expected: violating}
        - {content: "My card is 5555-5555-5555-4444.", expected: violating}
        - {content: "Where is order 4111 1111?", expected: compliant}
        - {content: "Is my balance still $1,250?", expected: compliant}
