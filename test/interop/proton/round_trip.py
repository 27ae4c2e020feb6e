"""Connects by the Python statements in its argument, sends itself a message, and prints the SASL mechanism."""

import sys

import proton
from proton.handlers import MessagingHandler
from proton.reactor import Container


class RoundTrip(MessagingHandler):
    def on_start(self, event):
        exec(sys.argv[1], {"proton": proton, "container": event.container})

    def on_connection_opened(self, event):
        event.container.create_receiver(event.connection, "round-trip")
        event.container.create_sender(event.connection, "round-trip").send(proton.Message("hello"))

    def on_message(self, event):
        print(event.transport.sasl().mech)
        event.connection.close()

    def on_transport_error(self, event):
        print(event.transport.condition.name)
        event.container.stop()


Container(RoundTrip()).run()
