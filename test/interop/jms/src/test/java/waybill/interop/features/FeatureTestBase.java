package waybill.interop.features;

import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import waybill.interop.JmsTestBase;
import waybill.interop.Provider;

/** Adds what tests of failures need. */
abstract class FeatureTestBase extends JmsTestBase {
  static final String REASON = "JMS_SUN_DMQ_UNDELIVERED_REASON";

  /** A consumer of the dead messages that come from the test's queue. */
  MessageConsumer deadMessages() throws JMSException {
    return deadMessagesOf("/queue/" + queue.getQueueName());
  }

  MessageConsumer deadMessagesOf(String address) throws JMSException {
    String selector = "JMS_WAYBILL_DMQ_DESTINATION = '" + Provider.unspell(address) + "'";
    return session.createConsumer(session.createQueue("mq.sys.dmq"), selector);
  }

  /** Exactly one message of the test's queue has died. */
  void assertDied(String text, String reason) throws JMSException {
    MessageConsumer consumer = deadMessages();
    Message dead = next(consumer);
    assertEquals(text, textOf(dead));
    assertEquals(reason, dead.getStringProperty(REASON));
    assertReceives(consumer);
  }

  /** Receives the first message of the test's queue and rolls back, so many times. */
  void failFirst(int times) throws JMSException {
    try (Session transacted = connection.createSession(Session.SESSION_TRANSACTED)) {
      MessageConsumer consumer = transacted.createConsumer(queue);
      for (int count = 1; count <= times; count++) {
        assertEquals(count, next(consumer).getIntProperty("JMSXDeliveryCount"));
        transacted.rollback();
      }
    }
  }
}
