"""Proton's receiver options, which ask for what JMS asks for in other words and without its capabilities."""

from broker_case import BrokerCase
from proton import Endpoint, Message
from proton.reactor import Copy, DurableSubscription, Selector
from proton.utils import LinkDetached


class Sources(BrokerCase):
    def publish(self, topic, body):
        self.connection.create_sender(topic, name=body).send(Message(body=body, durable=True))

    def subscribe(self, topic):
        return self.connection.create_receiver(topic, credit=0, name="news", options=DurableSubscription())

    def test_a_durable_subscription_outlives_a_detach_but_not_a_close(self):
        topic = f"/topic/{self.id()}"
        link = self.subscribe(topic).link
        link.detach()
        self.publish(topic, "while detached")
        link.free()
        subscriber = self.subscribe(topic)
        self.assertEqual(self.drain(subscriber), ["while detached"])
        subscriber.close()
        self.publish(topic, "while closed")
        self.assertEqual(self.drain(self.subscribe(topic)), [])

    def test_a_durable_source_finds_a_topic_by_its_bare_name(self):
        self.publish(f"/topic/{self.id()}", "before")
        subscriber = self.subscribe(self.id())
        self.publish(self.id(), "after")
        self.assertEqual(self.drain(subscriber), ["after"])

    def test_a_selector_is_applied_and_echoed_under_its_key(self):
        sender = self.sender()
        for n in (2**53, 2**53 + 1):
            sender.send(Message(body=n, properties={"n": n}))
        receiver = self.receiver(Selector(f"n = {2**53 + 1}"))
        self.assertEqual(self.drain(receiver), [2**53 + 1])
        filters = receiver.link.remote_source.filter
        filters.rewind()
        filters.next()
        self.assertEqual(filters.get_object()["selector"].value, f"n = {2**53 + 1}")

    def test_a_malformed_selector_refuses_the_link(self):
        with self.assertRaisesRegex(LinkDetached, "amqp:invalid-field"):
            self.receiver(Selector("n = = 1"))

    def test_accepting_a_copy_leaves_the_message(self):
        self.put("a", "b")
        browser = self.receiver(Copy())
        self.assertEqual(self.drain(browser), ["a", "b"])
        while browser.fetcher.unsettled:
            browser.accept()
        browser.close()
        self.assertEqual(self.drain(self.receiver()), ["a", "b"])

    def test_a_dynamic_source_takes_replies_until_its_link_closes(self):
        replies = self.connection.create_receiver(None, credit=0, dynamic=True)
        address = replies.link.remote_source.address
        server = self.connect()
        replier = server.create_sender(address)
        replier.send(Message(body="reply"))
        self.assertEqual(self.drain(replies), ["reply"])
        with self.assertRaisesRegex(LinkDetached, "amqp:resource-deleted"):
            replies.close()
            server.wait(lambda: replier.link.state & Endpoint.REMOTE_CLOSED)
        with self.assertRaisesRegex(LinkDetached, "amqp:not-found"):
            server.create_sender(address, name="late")
