package waybill.interop.standard;

import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageListener;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import waybill.interop.Inbox;
import waybill.interop.JmsTestBase;

class AcknowledgementTest extends JmsTestBase {
  @ParameterizedTest
  @ValueSource(ints = {Session.AUTO_ACKNOWLEDGE, Session.DUPS_OK_ACKNOWLEDGE})
  void receivingAcknowledgesThatMessageOnly(int mode) throws JMSException {
    put("a", "b");
    try (Session receiving = connection.createSession(mode)) {
      assertDelivery("a", 1, next(receiving.createConsumer(queue)));
    }
    assertHolds(queue, "b");
  }

  @ParameterizedTest
  @ValueSource(ints = {Session.AUTO_ACKNOWLEDGE, Session.DUPS_OK_ACKNOWLEDGE})
  void aListenerAcknowledgesByReturning(int mode) throws Exception {
    Inbox<String> heard = new Inbox<>();
    try (Session listening = connection.createSession(mode)) {
      listening.createConsumer(queue).setMessageListener(heard.listener(JmsTestBase::textOf));
      put("a", "b", "c");
      assertEquals(List.of("a", "b", "c"), heard.take(3));
    }
    assertHolds(queue);
  }

  @Test
  void aMessageWhoseListenerThrowsIsDeliveredAgain() throws Exception {
    Inbox<String> heard = new Inbox<>();
    MessageListener recorder = heard.listener(JmsTestBase::textOf);
    AtomicInteger calls = new AtomicInteger();
    put("again");
    try (Session listening = autoSession(connection)) {
      listening.createConsumer(queue).setMessageListener(message -> {
        recorder.onMessage(message);
        if (calls.incrementAndGet() == 1) throw new IllegalStateException("not yet");
      });
      assertEquals(List.of("again", "again"), heard.take(2));
    }
    assertHolds(queue);
  }

  @Test
  void acknowledgeCoversAllThatTheSessionHasReceivedAndNothingLater() throws JMSException {
    Queue other = newQueue("plain");
    put("a", "b", "c");
    put(other, "elsewhere");
    try (Session client = connection.createSession(Session.CLIENT_ACKNOWLEDGE)) {
      MessageConsumer consumer = client.createConsumer(queue);
      Message first = next(consumer);
      next(consumer);
      next(client.createConsumer(other));
      first.acknowledge();
      next(consumer);
    }
    assertHolds(other);
    assertHolds(queue, "c");
  }

  @Test
  void aMessageCanBeAcknowledgedAfterItsConsumerHasClosed() throws JMSException {
    put("a", "b");
    try (Session client = connection.createSession(Session.CLIENT_ACKNOWLEDGE)) {
      MessageConsumer consumer = client.createConsumer(queue);
      Message message = next(consumer);
      consumer.close();
      message.acknowledge();
    }
    assertHolds(queue, "b");
  }

  @Test
  void recoverStartsAgainAtTheFirstUnacknowledgedMessage() throws JMSException {
    put("a", "b", "c", "d");
    Session client = connection.createSession(Session.CLIENT_ACKNOWLEDGE);
    MessageConsumer consumer = client.createConsumer(queue);
    next(consumer).acknowledge();
    next(consumer);
    next(consumer);
    client.recover();
    assertDelivery("b", 2, next(consumer));
    assertDelivery("c", 2, next(consumer));
    Message last = next(consumer);
    assertDelivery("d", 1, last);
    last.acknowledge();
    client.close();
    assertHolds(queue);
  }

  @Test
  void onlyAMessageThatWasSeenComesBackAsRedelivered() throws JMSException {
    put("seen", "only prefetched");
    for (int count = 1; count <= 3; count++) {
      try (Session closing = connection.createSession(Session.CLIENT_ACKNOWLEDGE)) {
        assertDelivery("seen", count, next(closing.createConsumer(queue)));
      }
    }
    MessageConsumer consumer = session.createConsumer(queue);
    assertDelivery("seen", 4, next(consumer));
    assertDelivery("only prefetched", 1, next(consumer));
  }

  @Test
  void closingTheConnectionRedeliversWhatWasNotAcknowledged() throws JMSException {
    put("seen");
    try (Connection closing = connect()) {
      next(closing.createSession(Session.CLIENT_ACKNOWLEDGE).createConsumer(queue));
    }
    assertDelivery("seen", 2, next(session.createConsumer(queue)));
  }
}
