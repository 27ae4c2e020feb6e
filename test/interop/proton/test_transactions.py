"""Unlike JMS, Proton leaves a transaction's acknowledgements unsettled, for the broker to settle at the commit."""

from broker import wait_for_outcome
from broker_case import BrokerCase
from proton import Delivery, Message
from proton.handlers import TransactionHandler


class Verdict(TransactionHandler):
    """Remembers how a transaction ended."""

    value = None

    def on_transaction_committed(self, event):
        self.value = "committed"

    def on_transaction_aborted(self, event):
        self.value = "aborted"

    def on_transaction_commit_failed(self, event):
        self.value = "failed"


class Transactions(BrokerCase):
    def declare(self, **options):
        transaction = self.connection.container.declare_transaction(self.connection.conn, Verdict(), **options)
        self.connection.wait(lambda: transaction.id, msg="declaring a transaction")
        return transaction

    def end(self, transaction, commit):
        transaction.discharge(failed=not commit)
        self.connection.wait(lambda: transaction.handler.value, msg="discharging a transaction")
        self.assertEqual(transaction.handler.value, "committed" if commit else "aborted")

    def send_in(self, transaction, sender, body):
        wait_for_outcome(self.connection, transaction.send(sender.link, Message(body=body, durable=True)))

    def accept_in(self, transaction, receiver):
        """Takes the next message, and returns its delivery once the broker has read the acknowledgement."""
        receiver.receive()
        delivery = receiver.fetcher.unsettled.pop()
        transaction.accept(delivery)
        self.put()
        return delivery

    def test_transactions_of_one_coordinator_end_separately(self):
        sender, receiver = self.sender(), self.receiver()
        kept, dropped = self.declare(), self.declare()
        self.send_in(dropped, sender, "dropped")
        self.send_in(kept, sender, "kept")
        self.assertEqual(self.drain(receiver), [])
        self.end(kept, commit=True)
        self.end(dropped, commit=False)
        self.assertEqual(self.drain(receiver), ["kept"])

    def test_the_broker_settles_an_acknowledgement_at_the_commit(self):
        self.put("a", "b")
        receiver, transaction = self.receiver(), self.declare()
        delivery = self.accept_in(transaction, receiver)
        self.assertFalse(delivery.settled)
        self.end(transaction, commit=True)
        self.assertEqual(wait_for_outcome(self.connection, delivery), Delivery.ACCEPTED)
        receiver.close()
        self.assertEqual(self.drain(self.receiver()), ["b"])

    def test_an_abort_and_the_release_that_follows_return_a_message_once(self):
        self.put("a", "b")
        receiver, transaction = self.receiver(), self.declare()
        self.accept_in(transaction, receiver)
        self.end(transaction, commit=False)
        self.put()
        self.assertEqual(self.drain(receiver), ["a", "b"])

    def test_an_unsettled_delivery_stays_with_its_consumer_after_an_abort(self):
        self.put("a")
        receiver, aborted = self.receiver(), self.declare()
        receiver.receive()
        delivery = receiver.fetcher.unsettled.pop()
        # Unlike accept(), update() does not have Proton release the delivery after the abort.
        aborted.update(delivery, Delivery.ACCEPTED)
        self.put()
        self.end(aborted, commit=False)
        rival = self.connect().create_receiver(self.queue, credit=0)
        self.assertEqual(self.drain(rival), [])
        delivery.update(Delivery.ACCEPTED)
        delivery.settle()
        self.put()
        receiver.close()
        self.assertEqual(self.drain(rival), [])

    def test_an_abort_counts_a_delivery_that_was_settled_before_it(self):
        self.put("a")
        receiver, transaction = self.receiver(), self.declare(settle_before_discharge=True)
        self.accept_in(transaction, receiver)
        self.end(transaction, commit=False)
        again = receiver.receive()
        self.assertEqual((again.body, again.delivery_count), ("a", 1))

    def test_closing_the_connection_aborts(self):
        self.put("received")
        transaction = self.declare()
        self.accept_in(transaction, self.receiver())
        self.send_in(transaction, self.sender(), "sent")
        self.connection.close()
        self.connection = self.connect()
        self.assertEqual(self.drain(self.receiver()), ["received"])
