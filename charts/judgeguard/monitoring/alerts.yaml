# A Prometheus rule file. `max by` drops the operator's pod, so that a new leader does not make a new alert.
groups:
  - name: judgeguard
    rules:
      - alert: JudgeguardNoLeader
        expr: absent(judgeguard_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Judgeguard operator replica leads.
          description: >-
            Running pods keep enforcing, but no change is rolled out. If no replica runs at all, new pods are refused
            in namespaces that opted in. Check: kubectl get pods -A -l app.kubernetes.io/name=judgeguard

      - alert: JudgeguardUnguardedPods
        expr: max by (namespace, binding) (judgeguard_binding_pods_unguarded) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Pods of {{ $labels.namespace }}/{{ $labels.binding }} run with no sidecar.
          description: >-
            Their traffic is not judged. Restart them; they are named by:
            judgeguard status {{ $labels.binding }} -n {{ $labels.namespace }}

      - alert: JudgeguardWorkloadUncovered
        # Pods that a binding selects have the alert above.
        expr: max by (namespace) (judgeguard_coverage{kind="Workload",state="Uncovered",reason!~"NoSidecar|BypassesSidecar"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: A workload in {{ $labels.namespace }} should be guarded, and no binding selects it.
          description: >-
            Its traffic is not judged. For its name and the fix, run: judgeguard coverage -n {{ $labels.namespace }} -o wide

      - alert: JudgeguardJudgeErrors
        # A check is Cancelled when its caller leaves, which is no fault of the judge.
        expr: >-
          sum by (namespace, binding, policy) (rate(judgeguard_judge_errors_total{kind!="Cancelled"}[5m]))
          / sum by (namespace, binding, policy) (rate(judgeguard_checks_total{outcome!="skipped"}[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 5% of the checks of {{ $labels.policy }} in {{ $labels.namespace }} reach no verdict.
          description: >-
            Those calls are refused or pass unjudged, as the policy's onError says. Read errorKind and error in:
            kubectl logs -n {{ $labels.namespace }} -l judgeguard.dev/binding={{ $labels.binding }} -c judgeguard

      - alert: JudgeguardBlockedShareJumped
        # A policy checks a call once in each place, so its busiest place counts the calls. The usual share is that of
        # the day up to an hour ago. A new policy has none, and is held to 5%.
        expr: >-
          sum by (namespace, binding, policy) (increase(judgeguard_blocks_total[5m])) >= 5
          and sum by (namespace, binding, policy) (rate(judgeguard_blocks_total[5m]))
          / max by (namespace, binding, policy) (
            sum by (namespace, binding, policy, scope, stage) (rate(judgeguard_checks_total[5m]))
          ) > 0.05 + 2 * (
            sum by (namespace, binding, policy) (rate(judgeguard_blocks_total[1d] offset 1h))
            / max by (namespace, binding, policy) (
              sum by (namespace, binding, policy, scope, stage) (rate(judgeguard_checks_total[1d] offset 1h))
            ) > 0
            or 0 * sum by (namespace, binding, policy) (judgeguard_blocks_total)
          )
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.policy }} blocks a far greater share of the calls in {{ $labels.namespace }} than usual.'
          description: >-
            It may be an attack, or a revision that blocks real users. Read the records with "blocked":true in:
            kubectl logs -n {{ $labels.namespace }} -l judgeguard.dev/binding={{ $labels.binding }} -c judgeguard
            --tail=1000. If they are wrong, run: judgeguard suspend {{ $labels.policy }} -n {{ $labels.namespace }}
            --for 1h --reason TEXT --apply

      - alert: JudgeguardPolicySuspended
        expr: max by (namespace, binding, policy) (judgeguard_binding_policy_suspended) == 1
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.policy }} is suspended in {{ $labels.namespace }}, and only logs.'
          description: >-
            Violations get through until the suspension ends. For who made it, why and until when, run:
            judgeguard status {{ $labels.binding }} -n {{ $labels.namespace }}

      - alert: JudgeguardBindingStalled
        expr: max by (namespace, binding) (judgeguard_binding_state{state="Stalled"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: JudgeBinding {{ $labels.namespace }}/{{ $labels.binding }} is stalled.
          description: >-
            It will not recover by itself, as when a gate has failed or its judge is withdrawn. For the cause and
            the fix, run: judgeguard status {{ $labels.binding }} -n {{ $labels.namespace }}

      - alert: JudgeguardBudgetNearlySpent
        expr: >-
          (max by (namespace, binding) (judgeguard_binding_budget_left_units) > 0)
          <= max by (namespace, binding) (judgeguard_binding_budget_units) / 5
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.namespace }}/{{ $labels.binding }} has spent 80% of its budget.'
          description: >-
            Raise spec.budget.units, or move the costliest checks. Find them with:
            judgeguard usage {{ $labels.binding }} -n {{ $labels.namespace }} --period current --by policy,scope,stage

      - alert: JudgeguardBudgetSpent
        expr: max by (namespace, binding) (judgeguard_binding_budget_left_units) == 0
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.namespace }}/{{ $labels.binding }} has spent its budget.'
          description: >-
            Until the period ends, calls are refused or pass unjudged, as onExhausted says. Raise spec.budget.units,
            which needs no restart: kubectl edit judgebinding {{ $labels.binding }} -n {{ $labels.namespace }}

      - alert: JudgeguardJudgeDrifted
        expr: max by (namespace, binding, policy) (judgeguard_binding_policy_drifted) == 1
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.policy }} in {{ $labels.namespace }} fell short in a scheduled evaluation.'
          description: >-
            It is still enforced, but the judge behind it has changed. Point the policy at another JudgeModel, or tune
            it. For the figures, run: judgeguard status {{ $labels.binding }} -n {{ $labels.namespace }}

      - alert: JudgeguardPodsNotOnActiveDigest
        expr: >-
          max by (namespace, binding) (judgeguard_binding_pods_guarded - judgeguard_binding_pods_on_active_digest) > 0
          and on (namespace, binding) judgeguard_binding_policy_info
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Pods of {{ $labels.namespace }}/{{ $labels.binding }} do not report the active digest.
          description: >-
            They may enforce an older revision. Check that they run, and that no NetworkPolicy keeps them from the
            operator: kubectl logs -n {{ $labels.namespace }} -l judgeguard.dev/binding={{ $labels.binding }}
            -c judgeguard

      - alert: JudgeguardRecordsDropped
        expr: sum by (namespace, binding) (increase(judgeguard_records_dropped_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Sidecars of {{ $labels.namespace }}/{{ $labels.binding }} dropped decision records.
          description: >-
            Checks and usage are not affected, but the audit trail has a gap. Check the node's disk and log collector.
            With audit.content set to Full, consider Hash, whose records are far smaller.

      - alert: JudgeguardExportDropped
        # The series may begin with the first drop, which is no increase.
        expr: >-
          sum by (namespace, binding, signal) (
            increase(judgeguard_otlp_dropped_total[10m]) > 0
            or (judgeguard_otlp_dropped_total unless judgeguard_otlp_dropped_total offset 10m)
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: Sidecars of {{ $labels.namespace }}/{{ $labels.binding }} could not export {{ $labels.signal }}.
          description: >-
            Traffic is not affected, and decision records are still in the pods' logs. Check that the OTLP endpoint is
            up, keeps pace, and can be reached from the namespace {{ $labels.namespace }}.
