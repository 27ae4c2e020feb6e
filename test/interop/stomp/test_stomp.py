"""stomp.py against the broker that STOMP_PORT, AMQP_USER and AMQP_PASSWORD name. ../stomp.test.ts runs these."""

import os
import queue
import threading
import unittest
import uuid

import stomp

TIMEOUT = 50


class Client(stomp.ConnectionListener):
    def __init__(self, connection):
        self.connection = connection
        self.messages, self.answers, self.beats = queue.Queue(), queue.Queue(), queue.Queue()
        self.on_message = self.messages.put
        self.on_receipt = self.on_error = self.on_connected = self.answers.put
        self.ended = threading.Event()
        self.on_disconnected = self.ended.set
        connection.set_listener("test", self)

    def on_heartbeat(self):
        self.beats.put(True)

    def answer(self):
        return self.answers.get(timeout=TIMEOUT)

    def ask(self, method, *args, **options):
        """Returns once the broker has confirmed the frame."""
        getattr(self.connection, method)(*args, receipt="asked", **options)
        answer = self.answer()
        assert answer.cmd == "RECEIPT", answer

    def next(self):
        return self.messages.get(timeout=TIMEOUT)

    def subscribe(self, destination, **options):
        self.ask("subscribe", destination, id="s", **options)

    def settle(self, method, message, **options):
        id = message.headers["message-id"]
        names = {"1.0": [id], "1.1": [id, "s"], "1.2": [message.headers.get("ack")]}
        self.ask(method, *names[self.connection.version], **options)

    def close(self):
        if not self.ended.is_set():
            self.connection.disconnect()


class EveryVersion:
    def setUp(self):
        self.name = str(uuid.uuid4())
        self.queue, self.topic = f"/queue/{self.name}", f"/topic/{self.name}"
        self.client = self.connect()

    def dial(self, **options):
        client = Client(self.Connection([("127.0.0.1", int(os.environ["STOMP_PORT"]))], auto_decode=False, **options))
        self.addCleanup(client.close)
        return client

    def connect(self, headers=None, **options):
        client = self.dial(**options)
        client.connection.connect(os.environ["AMQP_USER"], os.environ["AMQP_PASSWORD"], wait=True, headers=headers)
        self.assertEqual(client.answer().headers["version"], client.connection.version)
        return client

    def put(self, destination, *bodies, **headers):
        for body in bodies:
            self.client.ask("send", destination, body, headers=headers)

    def take_all(self, client, destination):
        """A last message marks the end, so that nothing depends on waiting long enough."""
        self.put(destination, "end")
        return list(iter(lambda: client.next().body, b"end"))

    def drain(self, destination):
        reader = self.connect()
        reader.subscribe(destination)
        return self.take_all(reader, destination)

    def test_bodies_and_headers_arrive_unchanged(self):
        bodies = [b"", "größer 😀".encode(), bytes(range(256)) * 1200]
        self.put(self.queue, *bodies, note="é", persistent=False, priority=7)
        self.client.subscribe(self.queue)
        messages = [self.client.next() for _ in bodies]
        self.assertEqual([message.body for message in messages], bodies)
        self.assertEqual([messages[0].headers[name] for name in ["note", "persistent", "priority"]], ["é", "false", "7"])

    def test_what_is_not_acknowledged_comes_again(self):
        for mode, left in [("client", [b"3"]), ("client-individual", [b"1", b"3"])]:
            destination = f"{self.queue}.{mode}"
            self.put(destination, "1", "2", "3")
            reader = self.connect()
            reader.subscribe(destination, ack=mode)
            reader.settle("ack", [reader.next() for _ in range(3)][1])
            reader.ask("unsubscribe", id="s")
            self.assertEqual(self.drain(destination), left)

    def test_a_transaction_covers_sends_and_acknowledgements(self):
        client, results = self.client, f"{self.queue}.results"
        self.put(self.queue, "job")
        client.subscribe(self.queue, ack="client")
        for ending in ["abort", "commit"]:
            transaction = client.connection.begin()
            client.settle("ack", client.next(), transaction=transaction)
            client.connection.send(results, ending, transaction=transaction)
            client.ask(ending, transaction)
        client.ask("unsubscribe", id="s")
        self.assertEqual([self.drain(self.queue), self.drain(results)], [[], [b"commit"]])

    def test_a_durable_subscription_keeps_what_its_selector_chooses(self):
        wanted = {"activemq.subscriptionName": "s", "selector": "size IS NULL OR size > 5"}
        reader = self.connect({"client-id": self.name})
        reader.subscribe(self.topic, headers=wanted)
        reader.ask("unsubscribe", id="s")
        self.put(self.topic, "small", size=3)
        self.put(self.topic, "large", size=30)
        reader.subscribe(self.topic, headers=wanted)
        self.assertEqual(self.take_all(reader, self.topic), [b"large"])

    def test_a_shared_subscription_gives_each_message_once(self):
        readers = [self.connect(), self.connect()]
        for reader in readers:
            reader.subscribe(self.topic, ack="client", headers={"x-queue-name": self.name, "prefetch-count": 1})
        self.put(self.topic, "1", "2")
        self.assertEqual(sorted(reader.next().body for reader in readers), [b"1", b"2"])

    def test_reports_and_replies_reach_a_temporary_queue(self):
        self.put(self.queue, "ask", **{"reply-to": "/temp-queue/r", "JMS_IBM_Report_COD": 2048})
        server = self.connect()
        server.subscribe(self.queue)
        request = server.next()
        report = self.client.next().headers
        server.connection.send(request.headers["reply-to"], "reply")
        self.assertEqual([report["JMS_IBM_Feedback"], report["correlation-id"]], ["260", request.headers["message-id"]])
        self.assertEqual(self.client.next().body, b"reply")

    def test_a_refusal_says_why_and_ends_the_connection(self):
        self.client.connection.subscribe(self.queue, id="s", selector="a == 1")
        self.assertIn("position 3", self.client.answer().headers["message"])
        self.assertTrue(self.client.ended.wait(TIMEOUT))


class Since11(EveryVersion):
    def test_nack_brings_a_message_back(self):
        note = "a:b\nc\\"
        self.put(self.queue, "job", note=note)
        self.client.subscribe(self.queue, ack="client-individual")
        self.client.settle("nack", self.client.next())
        headers = self.client.next().headers
        self.assertEqual([headers["redelivered"], headers["JMSXDeliveryCount"], headers["note"]], ["true", "2", note])


class Stomp10(EveryVersion, unittest.TestCase):
    Connection = stomp.Connection10


class Stomp11(Since11, unittest.TestCase):
    Connection = stomp.Connection11


class Stomp12(Since11, unittest.TestCase):
    Connection = stomp.Connection12

    def test_heart_beats_come(self):
        client = self.connect(heartbeats=(0, 500), heart_beat_receive_scale=200.0)
        self.assertTrue(client.beats.get(timeout=TIMEOUT))
