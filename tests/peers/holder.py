"""Holds a session: prints its id and password, then watches each path that it is given."""

import sys

from kazoo.client import KazooClient

client = KazooClient(sys.argv[1], timeout=30)
client.start(timeout=90)
session_id, password = client.client_id
print(session_id, *password)
client.add_listener(print)
for line in sys.stdin:
    stat = client.exists(line.strip(), watch=lambda _event: None)
    print("present" if stat else "absent")
client.stop()
