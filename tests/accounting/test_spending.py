import pytest

from judgeguard.accounting import budgets, evaluations
from judgeguard.accounting.book import Book
from judgeguard.api.spec.budget import Budget
from judgeguard.controller import spends
from judgeguard.controller.runtime.store import Store
from tests.support import objects
from tests.support.books import Account
from tests.support.objects import NOW, ago, binding, caller, report, row


def test_an_evaluation_is_charged_once_to_the_binding_whose_key_it_used():
    store, versions = Store(), iter(range(1, 99))

    def put(table, resource):
        raw = resource.to_json()
        table.put(raw | {"metadata": raw["metadata"] | {"resourceVersion": str(next(versions))}})

    def charged():
        books = [
            store.books.get(b.namespace, b.name) or store.books.put(Book.opened_for(b, {})) for b in store.bindings
        ]
        for book in books:
            book.advance_to(NOW, None)
            book.keep(evaluations.charge(book, book.ledger(), spends.dues(store, book)))
            store.books.put(book)
        return {book.binding: sum(r.units for e in book.ledger().usage for r in e.breakdown) for book in books}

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
    usage = Account(binding()).count(caller(), report(rows=[row(units=spent)])).status.usage
    (finding,) = budgets.budget_findings(Budget(units=0.3), usage)
    assert (finding.reason, finding.holds) == (reason, reason == "BudgetExhausted")
