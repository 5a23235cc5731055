"""Every book that the operator holds, of bindings that live and of those that are gone."""

from collections.abc import Iterator

from judgeguard.accounting.book import Book


class Shelf:
    def __init__(self) -> None:
        self._books: dict[tuple[str, str], Book] = {}
        # By namespace and Job, the bindings that have counted some of its cost, and the other way round.
        self._payers: dict[tuple[str, str], set[str]] = {}
        self._jobs: dict[tuple[str, str], tuple[str, ...]] = {}

    def __iter__(self) -> Iterator[Book]:
        return iter(list(self._books.values()))

    def get(self, namespace: str, binding: str) -> Book | None:
        return self._books.get((namespace, binding))

    def counting(self, namespace: str, job: str) -> list[Book]:
        return [self._books[namespace, name] for name in self._payers.get((namespace, job), ())]

    def put(self, book: Book) -> Book:
        """Again whenever its Jobs have changed."""
        self.remove(book)
        self._books[book.place], self._jobs[book.place] = book, tuple(book.jobs)
        for job in book.jobs:
            self._payers.setdefault((book.namespace, job), set()).add(book.binding)
        return book

    def remove(self, book: Book) -> None:
        self._books.pop(book.place, None)
        for job in self._jobs.pop(book.place, ()):
            payers = self._payers[book.namespace, job]
            payers.remove(book.binding)
            if not payers:
                del self._payers[book.namespace, job]
