package waybill.interop;

import static org.apache.qpid.jms.message.JmsMessageSupport.ACCEPTED;
import static org.apache.qpid.jms.message.JmsMessageSupport.JMS_AMQP_ACK_TYPE;
import static org.apache.qpid.jms.message.JmsMessageSupport.MODIFIED_FAILED;
import static org.apache.qpid.jms.message.JmsMessageSupport.REJECTED;
import static org.apache.qpid.jms.message.JmsMessageSupport.RELEASED;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class DeliveryTest extends JmsTestBase {
  @ParameterizedTest
  @ValueSource(ints = {0, 1, 1000})
  void receiveNoWaitFindsEveryWaitingMessageAndThenNone(int prefetch) throws JMSException {
    try (Connection other = Broker.connect("jms.prefetchPolicy.all=" + prefetch)) {
      MessageConsumer consumer = other.createSession(Session.AUTO_ACKNOWLEDGE).createConsumer(queue);
      assertNull(consumer.receiveNoWait());
      put("a", "b", "c");
      assertEquals(List.of("a", "b", "c"), drain(consumer));
    }
  }

  @Test
  void onlyAMessageThatWasSeenComesBackAsRedelivered() throws JMSException {
    put("seen", "only prefetched");
    try (Session closing = connection.createSession(Session.CLIENT_ACKNOWLEDGE)) {
      assertDelivery("seen", 1, Broker.next(closing.createConsumer(queue)));
    }
    MessageConsumer consumer = session.createConsumer(queue);
    assertDelivery("seen", 2, Broker.next(consumer));
    assertDelivery("only prefetched", 1, Broker.next(consumer));
  }

  @Test
  void aFailedDeliveryIsCountedAndAReleasedOneIsNot() throws JMSException {
    put("again");
    try (MessageConsumer consumer = connection.createSession(Session.CLIENT_ACKNOWLEDGE).createConsumer(queue)) {
      assertDelivery("again", 1, settleNext(consumer, RELEASED));
      assertDelivery("again", 1, settleNext(consumer, MODIFIED_FAILED));
      assertDelivery("again", 2, settleNext(consumer, MODIFIED_FAILED));
      assertDelivery("again", 3, settleNext(consumer, ACCEPTED));
    }
    assertEquals(List.of(), drainQueue());
  }

  @Test
  void aRejectedMessageReachesTheDeadMessageQueueWithItsHeadersAndTheReason() throws JMSException {
    put("poison");
    MessageConsumer consumer = connection.createSession(Session.CLIENT_ACKNOWLEDGE).createConsumer(queue);
    Message rejected = settleNext(consumer, REJECTED);
    Message dead = Broker.next(session.createConsumer(session.createQueue("mq.sys.dmq")));
    assertEquals("poison", dead.getBody(String.class));
    assertEquals(rejected.getJMSMessageID(), dead.getJMSMessageID());
    assertEquals(queue, dead.getJMSDestination());
    assertEquals("UNDELIVERABLE", dead.getObjectProperty("JMS_SUN_DMQ_UNDELIVERED_REASON"));
    assertEquals(false, dead.getObjectProperty("JMS_SUN_DMQ_BODY_TRUNCATED"));
    assertEquals(1, dead.getObjectProperty("JMS_SUN_DMQ_DELIVERY_COUNT"));
    assertInstanceOf(Long.class, dead.getObjectProperty("JMS_SUN_DMQ_UNDELIVERED_TIMESTAMP"));
    assertNull(consumer.receiveNoWait());
  }

  private static Message settleNext(MessageConsumer consumer, int outcome) throws JMSException {
    Message message = Broker.next(consumer);
    message.setIntProperty(JMS_AMQP_ACK_TYPE, outcome);
    message.acknowledge();
    return message;
  }

  private static void assertDelivery(String text, int count, Message message) throws JMSException {
    assertEquals(text, message.getBody(String.class));
    assertEquals(count, message.getIntProperty("JMSXDeliveryCount"), text);
    assertEquals(count > 1, message.getJMSRedelivered(), text);
  }
}
