"""Transfers, outcomes and refusals as Qpid Proton sees them."""

from broker import connect, wait_for_outcome
from broker_case import QUEUE, BrokerCase
from proton import Condition, ConnectionException, Delivery, Message
from proton.reactor import AtMostOnce
from proton.utils import LinkDetached


class Behaviour(BrokerCase):
    def start_delivery(self, link, encoded):
        """Puts the bytes on the wire as an unfinished delivery."""
        delivery = link.delivery(link.delivery_tag())
        link.stream(encoded)
        self.connection.wait(lambda: delivery.pending == 0, msg="writing part of a message")
        return delivery

    def test_an_aborted_transfer_is_dropped_and_the_link_goes_on(self):
        sender = self.sender()
        sender.send(Message(body="before"))
        for size in (100, 3_000_000):
            self.start_delivery(sender.link, Message(body=bytes(size), durable=True).encode()[:-10]).abort()
        sender.send(Message(body="after"))
        self.assertEqual(self.drain(self.receiver()), ["before", "after"])

    def test_an_aborted_transfer_is_dropped_even_when_its_bytes_are_a_whole_message(self):
        sender = self.sender()
        self.start_delivery(sender.link, Message(body="aborted").encode()).abort()
        sender.send(Message(body="kept"))
        self.assertEqual(self.drain(self.receiver()), ["kept"])

    def test_aborted_transfers_do_not_starve_the_sender_of_credit(self):
        sender = self.sender()
        self.connection.wait(lambda: sender.link.credit > 0)
        for _ in range(sender.link.credit + 1):
            self.start_delivery(sender.link, b"\x00").abort()
        sender.send(Message(body="kept"))
        self.assertEqual(self.drain(self.receiver()), ["kept"])

    def test_a_message_streamed_a_byte_at_a_time_arrives_whole(self):
        link = self.sender().link
        encoded = Message(body="streamed", properties={"n": 1}, durable=True).encode()
        delivery = self.start_delivery(link, encoded[:1])
        for index in range(1, len(encoded)):
            link.stream(encoded[index : index + 1])
            self.connection.wait(lambda: delivery.pending == 0)
        link.advance()
        self.assertEqual(wait_for_outcome(self.connection, delivery), Delivery.ACCEPTED)
        self.assertEqual(self.drain(self.receiver()), ["streamed"])

    def test_at_most_once_links_deliver_and_remove_without_outcomes(self):
        self.sender(AtMostOnce()).send(Message(body="once"))
        receiver = self.receiver(AtMostOnce())
        self.assertEqual(receiver.receive().body, "once")
        self.assertEqual(len(receiver.fetcher.unsettled), 0)
        receiver.close()
        self.assertEqual(self.drain(self.receiver()), [])

    def test_only_a_failed_delivery_is_counted(self):
        self.put("again")
        receiver = self.receiver()
        counts = []
        for state, failed in [(Delivery.RELEASED, False), (Delivery.MODIFIED, False), (Delivery.MODIFIED, True)]:
            counts.append(receiver.receive().delivery_count)
            self.settle(receiver, state, failed)
        counts.append(receiver.receive().delivery_count)
        self.assertEqual(counts, [0, 0, 0, 1])

    def test_a_rejected_message_goes_to_the_dead_message_queue(self):
        self.put("poison")
        receiver = self.receiver()
        receiver.receive()
        self.settle(receiver, Delivery.REJECTED, condition=Condition("app:unreadable", "no such order"))
        dead_letters = self.receiver(address="mq.sys.dmq")
        dead = dead_letters.receive()
        dead_letters.accept()
        self.assertEqual(dead.body, "poison")
        self.assertEqual(dead.properties["JMS_SUN_DMQ_UNDELIVERED_REASON"], "UNDELIVERABLE")
        self.assertEqual(self.drain(receiver), [])

    def test_the_anonymous_relay_routes_by_address(self):
        self.connection.create_sender(None).send(Message(address=self.queue, body="relayed"))
        self.assertEqual(self.drain(self.receiver()), ["relayed"])

    def test_heartbeats_keep_an_idle_connection_open(self):
        self.connection = self.connect(heartbeat=2)
        transport = self.connection.conn.transport
        frames = transport.frames_input
        self.connection.wait(lambda: transport.frames_input >= frames + 5, msg="waiting for heartbeats")
        self.put("awake")
        self.assertEqual(self.drain(self.receiver()), ["awake"])

    def test_a_wrong_password_is_refused(self):
        with self.assertRaisesRegex(ConnectionException, "amqp:unauthorized-access"):
            connect(password="wrong")

    def test_a_refused_link_leaves_its_session_usable(self):
        for create in (self.connection.create_sender, self.connection.create_receiver):
            with self.assertRaisesRegex(LinkDetached, r"orders\.\*"):
                create("orders.*", options=QUEUE)
        self.put("still here")
        self.assertEqual(self.drain(self.receiver()), ["still here"])
