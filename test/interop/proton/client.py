"""Sends or receives files as messages with Qpid Proton for Python. ../clients/programs.ts gives the arguments."""

import sys
from pathlib import Path

from broker import Kind, connect, wait_for_outcome
from proton import Delivery, Handler, Message


def send(connection, form, kind, address, files):
    link = connection.create_sender(address, options=Kind(kind)).link
    for file in files:
        content = file.read_bytes()
        delivery = link.delivery(link.delivery_tag())
        link.stream(content if form == "encoded" else Message(body=content, inferred=True, durable=True).encode())
        link.advance()
        if wait_for_outcome(connection, delivery) != Delivery.ACCEPTED:
            sys.exit(f"{file} was not accepted: {delivery.remote_state} {delivery.remote.condition}")
        delivery.settle()


class EncodedMessages(Handler):
    """Accepts messages and keeps their bytes, which Proton's usual handlers would decode and drop."""

    def __init__(self):
        self.arrived = []

    def on_delivery(self, event):
        delivery = event.delivery
        if delivery.readable and not delivery.partial:
            self.arrived.append(event.link.recv(delivery.pending))
            event.link.advance()
            delivery.update(Delivery.ACCEPTED)
            delivery.settle()


def receive(connection, form, kind, address, files):
    messages = EncodedMessages()
    receiver = connection.create_receiver(address, credit=len(files), handler=messages, options=Kind(kind))
    print("attached", flush=True)
    connection.wait(lambda: len(messages.arrived) == len(files), msg="waiting for messages")
    for file, encoded in zip(files, messages.arrived):
        message = Message()
        message.decode(encoded)
        file.write_bytes(encoded if form == "encoded" else message.body)
    receiver.close()


def main(action, form, kind, address, *names):
    connection = connect()
    {"send": send, "receive": receive}[action](connection, form, kind, address, [Path(name) for name in names])
    connection.close()


main(*sys.argv[1:])
