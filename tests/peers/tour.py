"""Uses each feature of kazoo once, and prints what any server must answer alike."""

import sys
from collections.abc import Callable
from queue import Queue

from kazoo.client import KazooClient
from kazoo.exceptions import ZookeeperError
from kazoo.protocol.states import KazooState, WatchedEvent
from kazoo.security import CREATOR_ALL_ACL


def show(call: Callable[[], object]) -> None:
    try:
        print(call())
    except ZookeeperError as error:
        print(type(error).__name__)


def wait_for(states: Queue[str], wanted: str) -> None:
    while states.get() != wanted:
        pass


def transact(zk: KazooClient, version: int) -> list[str]:
    transaction = zk.transaction()
    transaction.create("/a/t")
    transaction.check("/a", version)
    return [type(result).__name__ for result in transaction.commit()]


def main(hosts: str) -> None:
    states: Queue[str] = Queue()
    events: Queue[WatchedEvent] = Queue()
    zk = KazooClient(hosts, timeout=60)
    zk.start(timeout=60)
    zk.add_listener(states.put)

    show(lambda: zk.create("/a", b"one"))
    show(lambda: zk.create("/a"))
    show(lambda: zk.create("/a/e-", ephemeral=True, sequence=True))
    show(lambda: zk.create("/a/b/c", makepath=True, include_data=True)[1].version)
    show(lambda: sorted(zk.get_children("/a")))
    show(lambda: zk.get("/a", watch=events.put)[0])
    show(lambda: zk.set("/a", b"two", version=0).version)
    show(events.get)
    show(lambda: transact(zk, 7))
    show(lambda: transact(zk, 1))
    show(lambda: zk.delete("/a/b"))
    show(lambda: zk.server_version()[0])
    zk.add_auth("digest", "bob:secret")
    show(lambda: zk.get_acls(zk.create("/a/own", acl=CREATOR_ALL_ACL))[0])
    with zk.Lock("/lock", "me") as _:
        show(zk.Lock("/lock").contenders)
    show(lambda: zk.exists("/later", watch=events.put))
    print("end")

    wait_for(states, KazooState.CONNECTED)
    # Not every release of kazoo restores its watches, so set it again.
    created: Queue[WatchedEvent] = Queue()
    zk.exists("/later", watch=created.put)
    print("reconnected")
    sys.stdin.readline()
    zk.create("/later")
    print("later:", str(created.get().type == "CREATED").lower())
    wait_for(states, KazooState.LOST)
    print("expired")


if __name__ == "__main__":
    main(sys.argv[1])
