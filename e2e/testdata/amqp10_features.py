"""Uses AMQP 1.0 through Qpid Proton. It takes HOST:PORT, and prints amqp10_features.txt."""

import sys

from proton import Message, symbol
from proton.reactor import ReceiverOption
from proton.utils import BlockingConnection, LinkDetached


class Temporary(ReceiverOption):
    def apply(self, receiver):
        receiver.source.capabilities.put_array(False, receiver.source.capabilities.SYMBOL)
        receiver.source.capabilities.enter()
        receiver.source.capabilities.put_symbol(symbol("temporary-queue"))
        receiver.source.capabilities.exit()


def send(sender, message):
    return str(sender.send(message, error_states=[]).remote_state).lower()


def show(m):
    return f"{m.subject} {m.properties['n']} {m.body['text']} {'first' if m.first_acquirer else 'again'}"


connection = BlockingConnection(f"amqp://guest:guest@{sys.argv[1]}", timeout=20, heartbeat=4, allowed_mechs="PLAIN", allow_insecure_mechs=True)
receiver = connection.create_receiver(None, dynamic=True, credit=0, options=Temporary())
sender = connection.create_sender(receiver.remote_source.address)

print("sent:", send(sender, Message({"text": "二"}, subject="order", properties={"n": 7}, durable=True)), send(sender, Message(b"x" * 300_000, inferred=True)))
print("unroutable:", send(connection.create_sender("/exchanges/amq.direct/nowhere"), Message("lost")))
try:
    connection.create_receiver("/queues/missing")
except LinkDetached as error:
    print("missing queue:", error.condition)

print("received:", show(receiver.receive()))
receiver.release(delivered=False)
send(connection.create_sender("/exchanges/amq.direct/pause"), Message(""))  # Proton would put new credit ahead of the release
print("after a release:", show(receiver.receive()))
receiver.accept()
print("large:", len(receiver.receive().body), "bytes")
receiver.accept()

for word in "ab":
    send(sender, Message(word))
receiver.link.drain(10)
link = receiver.link
connection.wait(lambda: link.credit == 0)
print("drained:", *(receiver.fetcher.pop().body for _ in range(receiver.fetcher.has_message)))
del receiver  # whose finalizer fails once Python is shutting down
connection.close()
