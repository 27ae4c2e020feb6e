package waybill.interop;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.JMSSecurityException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

class ConnectionTest extends JmsTestBase {
  @Test
  void aWrongPasswordIsASecurityException() {
    assertThrows(JMSSecurityException.class,
        () -> Broker.factory().createConnection(System.getenv("AMQP_USER"), "wrong").start());
  }

  @Test
  void heartbeatsKeepAWaitingConsumerConnected() throws JMSException {
    try (Connection impatient = Broker.connect("amqp.idleTimeout=2000")) {
      MessageConsumer consumer = impatient.createSession(Session.AUTO_ACKNOWLEDGE).createConsumer(queue);
      assertNull(consumer.receive(3000));
      put("awake");
      assertEquals("awake", Broker.next(consumer).getBody(String.class));
    }
  }

  @Test
  void aRefusedLinkNamesItsAddressAndLeavesTheSessionUsable() throws JMSException {
    Queue wildcard = session.createQueue("orders.*");
    for (Executable attach : List.<Executable>of(() -> session.createProducer(wildcard), () -> session.createConsumer(wildcard))) {
      String reason = assertThrows(JMSException.class, attach).getMessage();
      assertTrue(reason.contains("orders.*"), reason);
    }
    put("still here");
    assertEquals(List.of("still here"), drainQueue());
  }

  @Test
  void anAnonymousProducerTellsAQueueFromATopicOfTheSameName() throws JMSException {
    Topic topic = session.createTopic(queue.getQueueName());
    MessageConsumer subscriber = session.createConsumer(topic);
    MessageProducer anonymous = session.createProducer(null);
    anonymous.send(queue, session.createTextMessage("for the queue"));
    anonymous.send(topic, session.createTextMessage("for the topic"));
    assertEquals(List.of("for the queue"), drainQueue());
    assertEquals(List.of("for the topic"), drain(subscriber));
  }

  @Test
  void anAnonymousProducerSurvivesABadAddress() throws JMSException {
    MessageProducer anonymous = session.createProducer(null);
    assertThrows(JMSException.class, () -> anonymous.send(session.createQueue("orders.*"), session.createMessage()));
    anonymous.send(queue, session.createTextMessage("next"));
    assertEquals(List.of("next"), drainQueue());
  }
}
