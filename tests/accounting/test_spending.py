import pytest

from judgeguard.accounting import budgets, evaluations
from judgeguard.accounting.accounts import count
from judgeguard.api.spec.budget import Budget
from judgeguard.controller.runtime.store import Store
from tests.support import objects
from tests.support.objects import NOW, ago, binding, caller, report, row


def test_an_evaluation_is_charged_once_to_the_binding_whose_key_it_used():
    store, versions = Store(), iter(range(1, 99))

    def put(table, resource):
        raw = resource.to_json()
        table.put(raw | {"metadata": raw["metadata"] | {"resourceVersion": str(next(versions))}})

    def charged():
        for each in store.bindings:
            usage, counted = evaluations.charge(each, store.spends(each.namespace, each), NOW)
            put(
                store.bindings,
                objects.with_status(each, usage=usage, counted_jobs=sorted(counted), counted_spend=counted),
            )
        return {each.name: sum(r.units for r in each.status.usage.breakdown) for each in store.bindings}

    run = objects.run(finished_at=ago(5), usage=[row(units=7, source="Jobs", purpose="evaluation")])
    put(store.revisions, objects.with_status(objects.revision(), evaluation=run))
    put(store.bindings, binding("b"))
    put(store.bindings, binding("c", credentialsSecretRef={"name": "keys"}))
    assert charged() == charged() == {"b": 0, "c": 7}
    put(store.bindings, binding("a", credentialsSecretRef={"name": "keys"}))
    assert charged() == {"a": 0, "b": 0, "c": 7}


@pytest.mark.parametrize(
    ("spent", "reason"), [("0.239", "WithinBudget"), ("0.24", "BudgetNearlySpent"), ("0.3", "BudgetExhausted")]
)
def test_the_budget_warns_at_exactly_four_fifths_and_ends_at_exactly_all(spent, reason):
    usage = count(binding(), caller(), report(rows=[row(units=spent)]), NOW).status.usage
    (finding,) = budgets.budget_findings(Budget(units=0.3), usage)
    assert (finding.reason, finding.holds) == (reason, reason == "BudgetExhausted")
