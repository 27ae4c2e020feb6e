package waybill.interop.standard;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import waybill.interop.JmsTestBase;

class SchedulingTest extends JmsTestBase {
  @Test
  void higherPrioritiesGoFirstAndEqualOnesKeepTheirOrder() throws JMSException {
    for (int priority : new int[] {3, 0, 9, 5, 1, 8, 4, 7, 2, 6}) putAtPriority(priority, String.valueOf(priority));
    putAtPriority(5, "5 again");
    assertHolds(queue, "9", "8", "7", "6", "5", "5 again", "4", "3", "2", "1", "0");
  }

  @Test
  void anExpiredMessageIsNeitherBrowsedNorReceived() throws JMSException {
    putExpired(queue, "stale");
    session.createProducer(queue).send(session.createTextMessage("fresh"), DeliveryMode.PERSISTENT, 4, HOUR_MS);
    assertEquals(List.of("fresh"), browse(queue, null));
    assertHolds(queue, "fresh");
  }

  @Test
  void aMessageExpiresInADurableSubscriptionToo() throws JMSException {
    String name = newName();
    session.createSharedDurableConsumer(topic, name).close();
    putExpired(topic, "stale");
    put(topic, "fresh");
    assertReceives(session.createSharedDurableConsumer(topic, name), "fresh");
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aDelayedMessageArrivesNoEarlierThanItsDeliveryTime(boolean onTopic) throws JMSException {
    Destination destination = onTopic ? topic : queue;
    MessageConsumer consumer = session.createConsumer(destination);
    Message sent = putDelayed(session, destination, 300);
    Message received = next(consumer);
    long earlyByMs = sent.getJMSDeliveryTime() - System.currentTimeMillis();
    assertTrue(earlyByMs <= 0, earlyByMs + " ms early");
    assertEquals(sent.getJMSDeliveryTime(), received.getJMSDeliveryTime());
  }

  @Test
  void aDelayedMessageIsHiddenAndHoldsUpNoOther() throws JMSException {
    putDelayed(session, queue, HOUR_MS);
    put("prompt");
    assertEquals(List.of("prompt"), browse(queue, null));
    assertHolds(queue, "prompt");
  }

  @Test
  void aCommitKeepsEachMessagesDelay() throws JMSException {
    Session transacted = connection.createSession(Session.SESSION_TRANSACTED);
    putDelayed(transacted, queue, HOUR_MS);
    putDelayed(transacted, queue, 100);
    transacted.commit();
    assertHolds(queue, "after 100");
  }

  private static Message putDelayed(Session sender, Destination destination, long delayMs) throws JMSException {
    MessageProducer producer = sender.createProducer(destination);
    producer.setDeliveryDelay(delayMs);
    Message message = sender.createTextMessage("after " + delayMs);
    producer.send(message);
    return message;
  }
}
