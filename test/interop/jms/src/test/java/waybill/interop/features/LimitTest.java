package waybill.interop.features;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.ResourceAllocationException;
import jakarta.jms.Session;
import jakarta.jms.TransactionRolledBackException;
import java.util.List;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.Test;
import waybill.interop.NotForOpenMq;

class LimitTest extends FeatureTestBase {
  @Test
  void aFullQueueRefusesSendsUntilThereIsRoom() throws JMSException {
    queue = newQueue("reject-newest");
    put("a", "b", "c");
    MessageProducer producer = session.createProducer(queue);
    Message extra = session.createTextMessage("d");
    String reason = assertThrows(ResourceAllocationException.class, () -> producer.send(extra)).getMessage();
    assertTrue(reason.contains(queue.getQueueName()), reason);
    assertHolds(queue, "a", "b", "c");
    producer.send(extra);
    assertHolds(queue, "d");
  }

  @Test
  void aFullSubscriptionRefusesTheSendForEverySubscriber() throws JMSException {
    topic = newTopic("reject-newest");
    session.createSharedDurableConsumer(topic, newName()).close();
    put(topic, "a", "b", "c");
    MessageConsumer idle = session.createConsumer(topic);
    assertThrows(ResourceAllocationException.class, () -> put(topic, "d"));
    assertReceives(idle);
  }

  @Test
  @NotForOpenMq("Its send throws at once. ExtensionsTest has this case in its own terms")
  void aRefusedSendFailsItsCommitAndUndoesTheRest() throws JMSException {
    Queue small = newQueue("reject-newest");
    put("order");
    Session transacted = connection.createSession(Session.SESSION_TRANSACTED);
    MessageConsumer orders = transacted.createConsumer(queue);
    next(orders);
    put(transacted, small, "a", "b", "c", "one too many");
    assertThrows(TransactionRolledBackException.class, transacted::commit);
    assertHolds(small);

    assertDelivery("order", 2, next(orders));
    put(transacted, small, "a", "b", "c");
    transacted.commit();
    assertHolds(small, "a", "b", "c");
  }

  @Test
  void flowControlHoldsAProducerBackAndLosesNothing() throws Exception {
    queue = newQueue("flow-control");
    put("a", "b", "c");
    Session sending = autoSession(connection);
    String[] texts = numbered(100);
    FutureTask<Void> sender = new FutureTask<>(() -> {
      put(sending, queue, texts);
      return null;
    });
    new Thread(sender).start();
    assertEquals(List.of("a", "b", "c"), browse(queue, null));
    MessageConsumer consumer = session.createConsumer(queue);
    for (String text : List.of("a", "b", "c")) assertEquals(text, textOf(next(consumer)));
    assertReceives(consumer, texts);
    sender.get();
  }

  @Test
  void removeOldestMakesRoomAtTheFront() throws JMSException {
    queue = newQueue("remove-oldest");
    put("a", "b", "c", "d");
    assertHolds(queue, "b", "c", "d");
    assertDied("a", "OLDEST");
  }

  @Test
  void removeLowPriorityMakesRoomAtTheBottom() throws JMSException {
    queue = newQueue("remove-low-priority");
    for (int priority : new int[] {5, 1, 7, 3}) putAtPriority(priority, String.valueOf(priority));
    assertHolds(queue, "7", "5", "3");
    assertDied("1", "LOW_PRIORITY");
  }

  @Test
  void anOversizeMessageIsRefusedAndItsProducerGoesOn() throws JMSException {
    queue = newQueue("small-messages");
    MessageProducer producer = session.createProducer(queue);
    assertThrows(ResourceAllocationException.class, () -> producer.send(session.createTextMessage("x".repeat(5000))));
    producer.send(session.createTextMessage("small"));
    assertHolds(queue, "small");
  }

  @Test
  void aProducerTooManyIsRefusedUntilAnotherCloses() throws JMSException {
    queue = newQueue("one-producer");
    MessageProducer first = session.createProducer(queue);
    assertThrows(ResourceAllocationException.class, () -> put("refused"));
    first.close();
    put("taken");
    assertHolds(queue, "taken");
  }

  @Test
  void aBackupConsumerGetsNothingUntilTheActiveOneLeaves() throws JMSException {
    queue = newQueue("one-backup");
    MessageConsumer active = session.createConsumer(queue);
    MessageConsumer backup = session.createConsumer(queue);
    assertThrows(ResourceAllocationException.class, () -> session.createConsumer(queue));
    put("a", "b", "c");
    assertReceives(backup);
    assertEquals("a", textOf(next(active)));
    active.close();
    assertReceives(backup, "b", "c");
  }

  @Test
  void theConsumerFlowLimitCapsWhatIsUnacknowledged() throws JMSException {
    queue = newQueue("two-unsettled");
    put("a", "b", "c");
    MessageConsumer consumer = connection.createSession(Session.CLIENT_ACKNOWLEDGE).createConsumer(queue);
    Message first = next(consumer);
    assertReceives(consumer, "b");
    first.acknowledge();
    assertReceives(consumer, "c");
  }
}
