package waybill.interop.features;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class DeadMessageTest extends FeatureTestBase {
  @Test
  void aMessageOutOfAttemptsKeepsItsHeadersAndSaysWhyItDied() throws JMSException {
    queue = newQueue("three-attempts");
    Message sent = textWith("order", 7L, "poison");
    session.createProducer(queue).send(sent, DeliveryMode.PERSISTENT, 6, HOUR_MS);
    failFirst(3);
    Message dead = next(deadMessages());
    assertEquals("poison", textOf(dead));
    assertEquals(sent.getJMSMessageID(), dead.getJMSMessageID());
    assertEquals(queue, dead.getJMSDestination());
    assertEquals(6, dead.getJMSPriority());
    assertEquals(0, dead.getJMSExpiration());
    assertEquals(7L, dead.getObjectProperty("order"));
    assertEquals("UNDELIVERABLE", dead.getObjectProperty(REASON));
    assertEquals(3, dead.getObjectProperty("JMS_SUN_DMQ_DELIVERY_COUNT"));
    assertEquals(false, dead.getObjectProperty("JMS_SUN_DMQ_BODY_TRUNCATED"));
    assertInstanceOf(Long.class, dead.getObjectProperty("JMS_SUN_DMQ_UNDELIVERED_TIMESTAMP"));
    assertInstanceOf(String.class, dead.getObjectProperty("JMS_SUN_DMQ_UNDELIVERED_COMMENT"));
    assertHolds(queue);
  }

  @ParameterizedTest(name = "in transactions of {0}")
  @ValueSource(ints = {1, 5})
  void aPoisonMessageDiesAlone(int batchSize) throws JMSException {
    queue = newQueue("three-attempts");
    put("a", "b", "poison", "c", "d");
    Session transacted = connection.createSession(Session.SESSION_TRANSACTED);
    MessageConsumer consumer = transacted.createConsumer(queue);
    List<String> committed = new ArrayList<>();
    while (!committed.contains("d")) {
      List<String> batch = new ArrayList<>(List.of(textOf(next(consumer))));
      for (Message more; batch.size() < batchSize && (more = consumer.receiveNoWait()) != null; ) {
        batch.add(textOf(more));
      }
      if (batch.contains("poison")) {
        transacted.rollback();
      } else {
        transacted.commit();
        committed.addAll(batch);
      }
    }
    assertEquals(List.of("a", "b", "c", "d"), committed);
    assertDied("poison", "UNDELIVERABLE");
  }

  @Test
  void aMessageDiesInOneSubscriptionAndLivesOnInAnother() throws JMSException {
    topic = newTopic("three-attempts");
    Session transacted = connection.createSession(Session.SESSION_TRANSACTED);
    MessageConsumer failing = transacted.createSharedDurableConsumer(topic, newName());
    MessageConsumer healthy = session.createConsumer(topic);
    put(topic, "poison");
    for (int count = 1; count <= 3; count++) {
      assertDelivery("poison", count, next(failing));
      transacted.rollback();
    }
    assertReceives(deadMessagesOf("/topic/" + topic.getTopicName()), "poison");
    assertReceives(failing);
    assertDelivery("poison", 1, next(healthy));
  }

  @Test
  void anExpiredMessageIsKeptWhereTheDestinationAsks() throws JMSException {
    queue = newQueue("keep-expired");
    putExpired(queue, "stale");
    assertDied("stale", "EXPIRED");
  }

  @Test
  void aSenderCanHaveAnExpiredMessageKeptWithoutItsBody() throws JMSException {
    Message sent = textWith("JMS_SUN_PRESERVE_UNDELIVERED", true, "left out");
    sent.setBooleanProperty("JMS_SUN_TRUNCATE_MSG_BODY", true);
    session.createProducer(queue).send(sent, DeliveryMode.PERSISTENT, 4, 50);
    Message dead = next(deadMessages());
    assertEquals("EXPIRED", dead.getStringProperty(REASON));
    assertTrue(dead.getBooleanProperty("JMS_SUN_DMQ_BODY_TRUNCATED"));
    assertNull(textOf(dead));
  }

  @Test
  void aDestinationCanDropItsDeadMessages() throws JMSException {
    queue = newQueue("drop-dead");
    put("poison");
    failFirst(1);
    assertHolds(queue);
    assertReceives(deadMessages());
  }

  @Test
  void aDeadMessageCanBeSentBackAndDieAgain() throws JMSException {
    queue = newQueue("three-attempts");
    put("poison");
    failFirst(3);
    try (MessageConsumer dead = deadMessages()) {
      session.createProducer(queue).send(next(dead));
    }
    failFirst(3);
    assertDied("poison", "UNDELIVERABLE");
  }
}
