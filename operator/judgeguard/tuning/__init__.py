"""From a rule and labelled cases to a policy that works with its judge."""
