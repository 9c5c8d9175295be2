"""Runs kazoo's recipes. Each line is "verb kind path [argument]", and gets one line back."""

import sys
import threading
from collections.abc import Callable

from kazoo.client import KazooClient
from kazoo.recipe.lock import Lock

Work = Callable[[], None]

client = KazooClient(sys.argv[1], timeout=60)
client.start(timeout=90)
stages: dict[str, str] = {}
releases: dict[str, threading.Event] = {}


def lock(kind: str, path: str) -> Lock:
    if kind == "patterned":
        return client.Lock(path, "kazoo", extra_lock_patterns=["-lock-"])
    recipes = {"mutex": client.Lock, "read": client.ReadLock, "write": client.WriteLock}
    return recipes[kind](path, "kazoo")


def holding(kind: str, path: str, work: Work) -> None:
    if kind == "election":
        client.Election(path, "kazoo").run(work)
    elif kind == "barrier":
        client.Barrier(path).create()
        work()
        client.Barrier(path).remove()
    elif kind == "passage":
        client.Barrier(path).wait()
        work()
    elif kind == "double":
        barrier = client.DoubleBarrier(path, 2)
        barrier.enter()
        work()
        barrier.leave()
    elif kind == "item":
        queue = client.LockingQueue(path)
        client.create(f"{path}-got", queue.get())
        work()
        assert queue.consume()
    elif kind == "party":
        party = client.Party(path, "kazoo")
        party.join()
        work()
        party.leave()
    else:
        with lock(kind, path):
            work()


def in_background(path: str, work: Work) -> None:
    def run() -> None:
        try:
            work()
            stages[path] = "done"
        except Exception as error:  # noqa: BLE001 - the test reads it from the stage
            stages[path] = f"failed: {error!r}"

    stages[path] = "waiting"
    threading.Thread(target=run, daemon=True).start()


def try_once(kind: str, path: str) -> bool:
    contender = lock(kind, path)
    acquired = contender.acquire(blocking=False)
    contender.release()
    return acquired


def hold(kind: str, path: str) -> None:
    release = releases[path] = threading.Event()

    def until_released() -> None:
        stages[path] = "held"
        release.wait()

    in_background(path, lambda: holding(kind, path, until_released))


def churn(kind: str, path: str, turns: int) -> None:
    for _ in range(turns):
        holding(kind, path, lambda: client.delete(client.create(f"{path}-inside")))


def rounds(path: str, count: int) -> None:
    for number in range(count):
        barrier = client.DoubleBarrier(f"{path}/{number}", 3)
        barrier.enter()
        barrier.leave()


def add(kind: str, path: str, amount: str) -> object:
    number = float if kind == "float" else int
    counter = client.Counter(path, number(0), support_curator=kind == "int")
    counter += number(amount)
    return counter.post_value


def answer(verb: str, kind: str, path: str, argument: str = "") -> object:
    match verb:
        case "try":
            return str(try_once(kind, path)).lower()
        case "stage":
            return stages[path]
        case "leader":
            return client.Election(path).contenders()[0]
        case "members":
            return " ".join(sorted(client.Party(path)))
        case "add":
            return add(kind, path, argument)
        case "hold":
            hold(kind, path)
        case "release":
            releases[path].set()
        case "churn":
            in_background(path, lambda: churn(kind, path, int(argument)))
        case "rounds":
            in_background(path, lambda: rounds(path, int(argument)))
        case "put":
            client.LockingQueue(path).put(argument.encode(), priority=int(kind))
        case _:
            raise ValueError(verb)
    return "ok"


for line in sys.stdin:
    print(answer(*line.split()))
client.stop()
