import asyncio
import contextlib

from judgeguard.controller.runtime.queue import MAX_BACKOFF, Key, Queue

A, B = Key("binding", "team", "a"), Key("binding", "team", "b")


@contextlib.asynccontextmanager
async def working(queue, reconcile):
    workers = [asyncio.create_task(queue.work(reconcile)) for _ in range(3)]
    yield
    for worker in workers:
        worker.cancel()


async def test_a_key_is_never_worked_on_twice_at_once_and_changes_meanwhile_make_one_more_pass():
    queue, started, release = Queue(), asyncio.Queue(), asyncio.Event()

    async def reconcile(key):
        started.put_nowait(key)
        if key == A:
            await release.wait()

    async with working(queue, reconcile):
        queue.add(A)
        assert await started.get() == A
        for key in (A, A, B):
            queue.add(key)
        assert await started.get() == B
        release.set()
        assert await started.get() == A
        queue.add(B)
        assert await started.get() == B


async def test_a_failing_key_backs_off_up_to_a_limit_and_starts_afresh_after_a_success():
    queue, delays, ended = Queue(), [], asyncio.Queue()
    queue.add_after = lambda key, seconds: delays.append(seconds)
    outcomes = [False] * 12 + [True, False]

    async def reconcile(key):
        ended.put_nowait(key)
        if not outcomes.pop(0):
            raise ValueError("broken")

    async with working(queue, reconcile):
        while outcomes:
            queue.add(A)
            await ended.get()
    assert delays[:12] == sorted(delays[:12])
    assert (delays[1], delays[11], delays[12]) == (2 * delays[0], MAX_BACKOFF, delays[0])


async def test_the_earliest_wish_wins():
    queue, started = Queue(), asyncio.Queue()
    for seconds in (3600, 0, 3600):
        queue.add_after(A, seconds)
    async with working(queue, started.put):
        assert await started.get() == A
