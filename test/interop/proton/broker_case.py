"""Gives each test a connection and a queue of its own. ../proton.test.ts starts a broker and runs the tests."""

import unittest

from broker import Kind, connect
from proton import Message

QUEUE = Kind("queue")


class BrokerCase(unittest.TestCase):
    def setUp(self):
        self.queue = self.id()
        self.connection = self.connect()

    def connect(self, **options):
        connection = connect(**options)
        self.addCleanup(connection.close)
        return connection

    def sender(self, *options):
        return self.connection.create_sender(self.queue, options=[QUEUE, *options])

    def receiver(self, *options, address=None):
        """Grants one credit for each receive()."""
        return self.connection.create_receiver(address or self.queue, credit=0, options=[QUEUE, *options])

    def put(self, *bodies):
        sender = self.sender()
        for body in bodies:
            sender.send(Message(body=body, durable=True))
        sender.close()

    def settle(self, receiver, state, failed=False, condition=None):
        """Settles the oldest delivery, and returns once the broker has read that."""
        delivery = receiver.fetcher.unsettled[0]
        delivery.local.failed = failed
        delivery.local.condition = condition
        receiver.settle(state)
        self.put()

    def drain(self, receiver):
        receiver.link.drain(100)
        # Unlike draining(), credit reaches 0 only once every message has also been handed to the receiver.
        receiver.connection.wait(lambda: receiver.link.credit == 0, msg="waiting for the answer to a drain")
        receiver.link.drain_mode = False
        return [receiver.fetcher.pop().body for _ in range(receiver.fetcher.has_message)]
