"""Reports, segments and groups, asked for with nothing but properties."""

from broker_case import BrokerCase
from proton import Delivery, Message, int32
from proton.utils import SendException

DATA = bytes(i % 251 for i in range(2500))


class Reports(BrokerCase):
    def setUp(self):
        super().setUp()
        self.replies = f"{self.queue}.replies"
        self.out = self.sender()

    def send(self, body, properties, **fields):
        self.out.send(Message(body=body, durable=True, reply_to=self.replies, properties=properties, **fields))

    def send_segments(self, offsets, **properties):
        for offset in offsets:
            place = {"JMS_IBM_MQMD_Offset": offset, "JMS_IBM_MQMD_MsgFlags": 6 if offset == 2000 else 2}
            self.send(DATA[offset : offset + 1000], {**place, **properties}, group_id="M", inferred=True)

    def test_arrival_and_delivery_are_reported_with_the_data_asked_for(self):
        self.send("é" * 80, {"JMS_IBM_Report_COA": int32(768), "JMS_IBM_Report_COD": 14336}, id=b"order-1")
        reports = self.receiver(address=self.replies)
        arrival = reports.receive()
        consumer = self.receiver()
        consumer.receive()
        self.assertEqual(self.drain(reports), [])
        consumer.accept()
        told = [(r.properties["JMS_IBM_Feedback"], r.correlation_id, r.body) for r in (arrival, reports.receive())]
        self.assertEqual(told, [(259, b"order-1", "é" * 50), (260, b"order-1", "é" * 80)])

    def test_a_rejection_and_an_expiry_are_reported(self):
        self.send("rejected", {"JMS_IBM_Report_Exception": 50331648})
        consumer = self.receiver()
        consumer.receive()
        consumer.settle(Delivery.REJECTED)
        reports = self.receiver(address=self.replies)
        exception = reports.receive()
        self.send("expired", {"JMS_IBM_Report_Expiration": 6291456}, ttl=0.01)
        told = [(r.properties["JMS_IBM_Feedback"], r.body) for r in (exception, reports.receive())]
        self.assertEqual(told, [(2362, "rejected"), (258, "expired")])

    def test_segments_out_of_order_and_twice_make_one_message_and_one_report(self):
        self.send_segments([2000, 0, 0], JMS_IBM_Report_COD=2048)
        consumer = self.receiver(address=f"{self.queue}?get=complete")
        self.assertEqual(self.drain(consumer), [])
        self.send_segments([1000], JMS_IBM_Report_COD=2048)
        self.assertEqual(bytes(consumer.receive().body), DATA)
        consumer.accept()
        reports = self.receiver(address=self.replies)
        self.assertEqual(reports.receive().properties["JMS_IBM_MQMD_OriginalLength"], 2500)
        self.assertEqual((self.drain(reports), self.drain(self.receiver())), ([], []))

    def test_reports_on_segments_join_with_their_excerpts_in_place(self):
        self.send_segments([0, 1000, 2000], JMS_IBM_Report_COA=768)
        report = self.receiver(address=f"{self.replies}?get=complete").receive()
        self.assertEqual(bytes(report.body), bytes(900).join(DATA[at : at + 100] for at in (0, 1000, 2000)))

    def test_asking_for_a_report_without_a_reply_to_is_refused(self):
        with self.assertRaises(SendException):
            self.out.send(Message(properties={"JMS_IBM_Report_COA": 256}))
        self.assertEqual(self.drain(self.receiver()), [])
