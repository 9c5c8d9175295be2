"""Runs kazoo's recipes. Each line is "verb kind path [argument]", and gets one line back."""

import sys
import threading

from kazoo.client import KazooClient

client = KazooClient(sys.argv[1], timeout=60)
client.start(timeout=90)
stages = {}
releases = {}


def lock(kind, path):
    if kind == "patterned":
        return client.Lock(path, "kazoo", extra_lock_patterns=["-lock-"])
    recipe = {"mutex": client.Lock, "read": client.ReadLock, "write": client.WriteLock}[kind]
    return recipe(path, "kazoo")


def holding(kind, path, work):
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
    else:
        with lock(kind, path):
            work()


def in_background(path, work):
    def run():
        try:
            work()
            stages[path] = "done"
        except Exception as error:  # noqa: BLE001 - the test reads it from the stage
            stages[path] = f"failed: {error!r}"

    stages[path] = "waiting"
    threading.Thread(target=run, daemon=True).start()
    return "ok"


def try_once(kind, path, _argument):
    contender = lock(kind, path)
    acquired = contender.acquire(blocking=False)
    contender.release()
    return str(acquired).lower()


def hold(kind, path, _argument):
    release = releases[path] = threading.Event()

    def until_released():
        stages[path] = "held"
        release.wait()

    return in_background(path, lambda: holding(kind, path, until_released))


def churn(kind, path, turns):
    def pass_through():
        client.delete(client.create(f"{path}-inside"))

    return in_background(path, lambda: [holding(kind, path, pass_through) for _ in range(int(turns))])


def add(kind, path, amount):
    number = float if kind == "float" else int
    counter = client.Counter(path, number(0), support_curator=kind == "int")
    counter += number(amount)
    return counter.post_value


VERBS = {
    "try": try_once,
    "hold": hold,
    "release": lambda _kind, path, _argument: releases[path].set() or "ok",
    "churn": churn,
    "stage": lambda _kind, path, _argument: stages[path],
    "leader": lambda _kind, path, _argument: client.Election(path).contenders()[0],
    "add": add,
    "put": lambda priority, path, item: client.LockingQueue(path).put(item.encode(), int(priority)) or "ok",
}

for line in sys.stdin:
    verb, *arguments = f"{line} 0".split()[:4]
    print(VERBS[verb](*arguments))
client.stop()
