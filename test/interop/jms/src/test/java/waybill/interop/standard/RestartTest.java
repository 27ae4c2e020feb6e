package waybill.interop.standard;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.HashMap;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import waybill.interop.BrokerControl.Ending;
import waybill.interop.Inbox;
import waybill.interop.JmsTestBase;

class RestartTest extends JmsTestBase {
  @ParameterizedTest
  @EnumSource
  void aQueueKeepsItsMessagesWithTheirPrioritiesAndDelays(Ending ending) throws Exception {
    put("consumed");
    assertHolds(queue, "consumed");
    MessageProducer delaying = session.createProducer(queue);
    delaying.setDeliveryDelay(HOUR_MS);
    delaying.send(session.createTextMessage("delayed"));
    put("a", "b");
    putAtPriority(9, "urgent");
    restartBroker(ending);
    assertHolds(queue, "urgent", "a", "b");
  }

  @ParameterizedTest
  @EnumSource
  void durableSubscriptionsKeepTheirBacklogsAndSelectors(Ending ending) throws Exception {
    String name = newName();
    Map<DurableKind, String> clientIds = new HashMap<>();
    for (DurableKind kind : DurableKind.values()) {
      clientIds.put(kind, kind.newClientId());
      kind.subscribe(autoSession(connectAs(clientIds.get(kind))), topic, name, "wanted");
    }
    putWith("wanted", true, topic, "before");
    restartBroker(ending);
    putWith("wanted", false, topic, "unwanted");
    putWith("wanted", true, topic, "after");
    for (DurableKind kind : DurableKind.values()) {
      Session owner = autoSession(connectAs(clientIds.get(kind)));
      assertReceives(kind.subscribe(owner, topic, name, "wanted"), "before", "after");
    }
  }

  @Test
  void aRemovedSubscriptionStaysRemoved() throws Exception {
    String name = newName();
    session.createSharedDurableConsumer(topic, name).close();
    put(topic, "backlog");
    session.unsubscribe(name);
    restartBroker(Ending.KILL);
    assertThrows(InvalidDestinationException.class, () -> session.unsubscribe(name));
  }

  @Test
  void aCrashKeepsACommittedTransactionAndUndoesAnOpenOne() throws Exception {
    Queue results = newQueue("plain");
    put("committed", "open");
    Session transacted = connection.createSession(Session.SESSION_TRANSACTED);
    MessageConsumer consumer = transacted.createConsumer(queue);
    put(transacted, results, textOf(next(consumer)));
    transacted.commit();
    put(transacted, results, textOf(next(consumer)));
    restartBroker(Ending.KILL);
    assertHolds(results, "committed");
    MessageConsumer again = session.createConsumer(queue);
    Message undone = next(again);
    assertEquals("open", textOf(undone));
    assertTrue(undone.getJMSRedelivered());
    assertReceives(again);
  }

  @Test
  void theExceptionListenerHearsThatTheBrokerHasStopped() throws Exception {
    Inbox<JMSException> failures = new Inbox<>();
    connection.setExceptionListener(failures::add);
    Session cutOff = session;
    restartBroker(Ending.STOP);
    failures.take();
    assertThrows(JMSException.class, () -> put(cutOff, queue, "lost"));
  }
}
