package waybill.interop.standard;

import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.UUID;

/** The ways to make a durable subscription. */
enum DurableKind {
  UNSHARED, SHARED, SHARED_WITHOUT_CLIENT_ID;

  String newClientId() {
    return this == SHARED_WITHOUT_CLIENT_ID ? null : UUID.randomUUID().toString();
  }

  MessageConsumer subscribe(Session session, Topic topic, String name, String selector) throws JMSException {
    return this == UNSHARED
        ? session.createDurableConsumer(topic, name, selector, false)
        : session.createSharedDurableConsumer(topic, name, selector);
  }
}
