"""Reaches the broker that AMQP_PORT, AMQP_USER and AMQP_PASSWORD name."""

import os

from proton import Link, symbol
from proton.reactor import LinkOption
from proton.utils import BlockingConnection


def connect(**options):
    login = {"user": os.environ["AMQP_USER"], "password": os.environ["AMQP_PASSWORD"], "allowed_mechs": "PLAIN"}
    return BlockingConnection(f"127.0.0.1:{os.environ['AMQP_PORT']}", timeout=50, **{**login, **options})


def wait_for_outcome(connection, delivery):
    connection.wait(lambda: delivery.settled, msg="waiting for the broker to settle a delivery")
    return delivery.remote_state


class Kind(LinkOption):
    """Says whether a link's address is a queue or a topic."""

    def __init__(self, kind):
        self.kind = kind

    def apply(self, link: Link):
        terminus = link.target if link.is_sender else link.source
        terminus.capabilities.put_symbol(symbol(self.kind))
