"""Uses kazoo's Queue: with `put VALUE...` it adds values, and with `get COUNT` it prints some."""

import sys

from kazoo.client import KazooClient

hosts, path, verb, *arguments = sys.argv[1:]
client = KazooClient(hosts, timeout=60)
client.start(timeout=90)
queue = client.Queue(path)
if verb == "put":
    for value in arguments:
        queue.put(value.encode())
else:
    for _ in range(int(arguments[0])):
        print(queue.get().decode())
client.stop()
