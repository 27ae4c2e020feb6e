"""Sends an order as JSON, and prints the invoice that comes back."""

import json
import os

from proton import Message
from proton.utils import BlockingConnection

url = f"amqp://127.0.0.1:{os.environ.get('AMQP_PORT', 5672)}"
connection = BlockingConnection(url, user="demo", password=os.environ["DEMO_PASSWORD"], timeout=120)
try:
    order = {"id": "A-1", "item": "café crème", "quantity": 3, "price": 2.5}
    # A str is a TextMessage in Java. Without durable=True it would not outlive a restart of the broker.
    connection.create_sender("orders").send(Message(body=json.dumps(order), durable=True))

    invoices = connection.create_receiver("invoices")
    invoice = json.loads(invoices.receive().body)
    print(f"Invoice for {invoice['order']}, {invoice['item']}: {invoice['total']:.2f}")
    invoices.accept()
finally:
    connection.close()
