package waybill.interop.features;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import waybill.interop.Inbox;
import waybill.interop.NotForOpenMq;
import waybill.interop.Provider;

class UnitOfOrderTest extends FeatureTestBase {
  private static final String UNIT = "JMS_BEA_UnitOfOrder";

  @ParameterizedTest
  @ValueSource(strings = {UNIT, "JMSXGroupID"})
  void competingConsumersThatRollBackStillKeepEachUnitInOrder(String property) throws Exception {
    List<String> units = List.of("a", "b", "c", "d", "e", "f");
    String[] steps = numbered(15);
    Map<String, List<String>> processed = new ConcurrentHashMap<>();
    Set<String> busyUnits = ConcurrentHashMap.newKeySet();
    Inbox<String> handled = new Inbox<>();
    for (int worker = 0; worker < 3; worker++) {
      Session transacted = connect().createSession(Session.SESSION_TRANSACTED);
      transacted.createConsumer(queue).setMessageListener(handled.listener(message -> {
        String unit = message.getStringProperty(property);
        assertTrue(busyUnits.add(unit), "Two consumers have the unit " + unit);
        boolean fails = textOf(message).equals("7") && !message.getJMSRedelivered();
        if (!fails) processed.computeIfAbsent(unit, key -> new CopyOnWriteArrayList<>()).add(textOf(message));
        busyUnits.remove(unit);
        if (fails) transacted.rollback();
        else transacted.commit();
        return unit;
      }));
    }
    for (String step : steps) {
      for (String unit : units) putWith(property, unit, queue, step);
    }
    handled.take(units.size() * (steps.length + 1));
    for (String unit : units) assertEquals(List.of(steps), processed.get(unit), unit);
  }

  @ParameterizedTest
  @ValueSource(strings = {UNIT, "JMSXGroupID"})
  @NotForOpenMq("Its consumer always prefetches, and so takes the second unit too")
  void aHeldUnitBlocksOnlyItselfAndMovesOnWhenItsConsumerLeaves(String property) throws JMSException {
    putWith(property, "a", queue, "a1", "a2");
    putWith(property, "b", queue, "b1", "b2");
    Session holder = sessionWithoutPrefetch(Session.CLIENT_ACKNOWLEDGE);
    assertEquals("a1", textOf(next(holder.createConsumer(queue))));
    MessageConsumer other = session.createConsumer(queue);
    assertReceives(other, "b1", "b2");
    holder.close();
    assertReceives(other, "a1", "a2");
  }

  @Test
  void priorityDoesNotReorderAUnit() throws JMSException {
    MessageProducer producer = session.createProducer(queue);
    producer.send(textWith(UNIT, "a", "low"), DeliveryMode.PERSISTENT, 1, 0);
    producer.send(textWith(UNIT, "a", "high"), DeliveryMode.PERSISTENT, 9, 0);
    assertHolds(queue, "low", "high");
  }

  @Test
  void aDelayedMessageHoldsUpItsUnit() throws JMSException {
    MessageProducer delaying = session.createProducer(queue);
    delaying.setDeliveryDelay(HOUR_MS);
    delaying.send(textWith(UNIT, "a", "a1"));
    putWith(UNIT, "a", queue, "a2");
    putWith(UNIT, "b", queue, "b1");
    assertHolds(queue, "b1");
  }

  @Test
  void aMessageOutOfAttemptsParksItsUnit() throws JMSException {
    queue = newQueue("three-attempts");
    putWith(UNIT, "a", queue, "poison", "behind it");
    failFirst(3);
    putWith(UNIT, "b", queue, "unrelated");
    assertHolds(queue, "unrelated");
    assertReceives(deadMessages());
  }

  @Test
  void aDestinationCanSkipTheFailedMessageInstead() throws JMSException {
    queue = newQueue("skip-failed");
    putWith(UNIT, "a", queue, "poison", "behind it");
    failFirst(3);
    assertHolds(queue, "behind it");
    assertDied("poison", "UNDELIVERABLE");
  }

  @Test
  void unitPrefetchLetsABlockingReceiveRunAheadOfItsAcknowledgements() throws JMSException {
    queue = newQueue("unit-prefetch");
    putWith(UNIT, "a", queue, numbered(3));
    MessageConsumer consumer = connection.createSession(Session.CLIENT_ACKNOWLEDGE).createConsumer(queue);
    for (String text : numbered(3)) assertEquals(text, textOf(consumer.receive()));
  }

  @Test
  void aDestinationGivesItsUnitToMessagesThatHaveNone() throws JMSException {
    queue = newQueue("one-unit");
    assertEquals("everything", unitGivenTo(session));
    putWith(UNIT, "own", queue, "marked");
    assertEquals("own", next(session.createConsumer(queue)).getStringProperty(UNIT));
  }

  @Test
  @NotForOpenMq("It names no host, by which this profile is chosen")
  void aProfileGivesItsUnitToMessagesThatHaveNone() throws JMSException {
    assertEquals("ledger", unitGivenTo(autoSession(connect(Provider.factoryWithProfile("named-unit")))));
    assertNull(unitGivenTo(session));
  }

  @Test
  @NotForOpenMq("It names no host, by which this profile is chosen")
  void aProfileCanGiveEachSessionAUnitOfItsOwn() throws JMSException {
    Connection sender = connect(Provider.factoryWithProfile("session-units"));
    Session one = autoSession(sender);
    String unit = unitGivenTo(one);
    assertNotNull(unit);
    assertEquals(unit, unitGivenTo(one));
    assertNotEquals(unit, unitGivenTo(autoSession(sender)));
  }

  private String unitGivenTo(Session sender) throws JMSException {
    put(sender, queue, "unmarked");
    try (MessageConsumer consumer = session.createConsumer(queue)) {
      return next(consumer).getStringProperty(UNIT);
    }
  }
}
