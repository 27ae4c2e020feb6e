package waybill.interop.standard;

import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import waybill.interop.Inbox;
import waybill.interop.JmsTestBase;
import waybill.interop.NotForOpenMq;

/** The standard leaves groups to the provider, but a JMSXGroupID must not stop the usual ways to consume. */
class GroupTest extends JmsTestBase {
  @BeforeEach
  void putGroup() throws JMSException {
    putWith("JMSXGroupID", "order-7", queue, "a", "b", "c");
  }

  @Test
  void aGroupIsReceivedInOrder() throws JMSException {
    assertHolds(queue, "a", "b", "c");
  }

  @Test
  void aLoneConsumerGetsOneSessionsMessagesInTheOrderSentWhateverTheirGroups() throws JMSException {
    putWith("JMSXGroupID", "order-8", queue, "d", "e");
    put("f");
    MessageConsumer consumer = session.createConsumer(queue);
    List<String> received = new ArrayList<>();
    while (received.size() < 6) received.add(textOf(next(consumer)));
    assertEquals(List.of("a", "b", "c", "d", "e", "f"), received);
  }

  @Test
  void oneTransactionReceivesAWholeGroupAndKeepsItsOrderOverARollback() throws JMSException {
    try (Session transacted = connection.createSession(Session.SESSION_TRANSACTED)) {
      MessageConsumer consumer = transacted.createConsumer(queue);
      for (String text : List.of("a", "b")) assertEquals(text, textOf(consumer.receive()));
      transacted.rollback();
      for (String text : List.of("a", "b", "c")) assertEquals(text, textOf(consumer.receive()));
      transacted.commit();
    }
    assertHolds(queue);
  }

  @Test
  @NotForOpenMq("Its receiveNoWait does not ask the broker")
  void receiveNoWaitGetsAWholeGroupBeforeAnyAcknowledgement() throws JMSException {
    MessageConsumer consumer = connection.createSession(Session.CLIENT_ACKNOWLEDGE).createConsumer(queue);
    assertEquals(List.of("a", "b", "c"), drain(consumer));
  }

  @Test
  void aListenerMayAcknowledgeAWholeGroupAtItsEnd() throws Exception {
    Inbox<String> heard = new Inbox<>();
    try (Session client = connection.createSession(Session.CLIENT_ACKNOWLEDGE)) {
      client.createConsumer(queue).setMessageListener(heard.listener(message -> {
        if (textOf(message).equals("c")) message.acknowledge();
        return textOf(message);
      }));
      assertEquals(List.of("a", "b", "c"), heard.take(3));
    }
    assertHolds(queue);
  }
}
