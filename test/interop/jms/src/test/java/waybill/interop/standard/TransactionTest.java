package waybill.interop.standard;

import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import waybill.interop.Inbox;
import waybill.interop.JmsTestBase;
import waybill.interop.Provider;

class TransactionTest extends JmsTestBase {
  private Session transacted;

  @BeforeEach
  void begin() throws JMSException {
    transacted = connect().createSession(Session.SESSION_TRANSACTED);
  }

  @Test
  void sendsAreHiddenUntilTheCommitAndTakeTheirPlaceThen() throws JMSException {
    put(transacted, queue, "a", "b");
    assertEquals(List.of(), browse(queue, null));
    put("meanwhile");
    transacted.commit();
    assertHolds(queue, "meanwhile", "a", "b");
  }

  @Test
  void rollbackDropsSendsAndTheSessionGoesOn() throws JMSException {
    assertOnlyACommittedSendArrives(transacted, queue);
  }

  @Test
  void emptyTransactionsCommitAndRollBack() throws JMSException {
    transacted.commit();
    transacted.rollback();
    put(transacted, queue, "after");
    transacted.commit();
    assertHolds(queue, "after");
  }

  @Test
  void aCommitConsumesWhatWasReceivedAndNoMore() throws JMSException {
    put("a", "b", "c");
    MessageConsumer consumer = transacted.createConsumer(queue);
    next(consumer);
    next(consumer);
    transacted.commit();
    transacted.close();
    assertDelivery("c", 1, next(session.createConsumer(queue)));
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1, 1000})
  void rollbackKeepsTheOrderAndCountsOnlyWhatWasReceived(int prefetch) throws JMSException {
    put("a", "b", "c", "d");
    Session rolling = connect(Provider.factoryWithPrefetch(prefetch)).createSession(Session.SESSION_TRANSACTED);
    MessageConsumer consumer = rolling.createConsumer(queue);
    for (int count = 1; count <= 4; count++) {
      if (count > 1) rolling.rollback();
      assertDelivery("a", count, next(consumer));
      assertDelivery("b", count, next(consumer));
    }
    assertDelivery("c", 1, next(consumer));
    assertDelivery("d", 1, next(consumer));
    rolling.commit();
    rolling.close();
    assertHolds(queue);
  }

  @Test
  void receivesAndSendsOnQueuesAndTopicsTakeEffectTogether() throws JMSException {
    Queue results = newQueue("plain");
    MessageConsumer subscriber = session.createConsumer(topic);
    MessageConsumer orders = transacted.createConsumer(queue);
    put("order");
    for (int attempt = 1; attempt <= 2; attempt++) {
      assertDelivery("order", attempt, next(orders));
      put(transacted, results, "result " + attempt);
      put(transacted, topic, "event " + attempt);
      assertReceives(subscriber);
      if (attempt == 1) transacted.rollback();
    }
    transacted.commit();
    transacted.close();
    assertHolds(queue);
    assertHolds(results, "result 2");
    assertReceives(subscriber, "event 2");
  }

  @Test
  void aSubscribersRollbackRedeliversToItAlone() throws JMSException {
    MessageConsumer rolling = transacted.createConsumer(topic);
    MessageConsumer bystander = session.createConsumer(topic);
    put(topic, "a", "b");
    next(rolling);
    transacted.rollback();
    assertDelivery("a", 2, next(rolling));
    assertDelivery("b", 1, next(rolling));
    assertDelivery("a", 1, next(bystander));
    assertReceives(bystander, "b");
  }

  @Test
  void aSessionDoesNotReceiveItsOwnSendBeforeTheCommit() throws JMSException {
    MessageConsumer consumer = transacted.createConsumer(queue);
    put(transacted, queue, "own");
    assertReceives(consumer);
    transacted.commit();
    assertReceives(consumer, "own");
  }

  @Test
  void closingTheSessionRollsBack() throws JMSException {
    put("received");
    next(transacted.createConsumer(queue));
    put(transacted, queue, "sent");
    transacted.close();
    MessageConsumer consumer = session.createConsumer(queue);
    assertDelivery("received", 2, next(consumer));
    assertReceives(consumer);
  }

  @Test
  void aReceiveOutlivesItsConsumerUntilTheTransactionEnds() throws JMSException {
    put("a", "b");
    try (MessageConsumer consumer = transacted.createConsumer(queue)) {
      next(consumer);
    }
    transacted.rollback();
    try (MessageConsumer consumer = transacted.createConsumer(queue)) {
      assertDelivery("a", 2, next(consumer));
    }
    transacted.commit();
    assertHolds(queue, "b");
  }

  @Test
  void sessionsOfOneConnectionHaveSeparateTransactions() throws JMSException {
    Session committing = connection.createSession(Session.SESSION_TRANSACTED);
    Session rolling = connection.createSession(Session.SESSION_TRANSACTED);
    put(rolling, queue, "dropped");
    put(committing, queue, "kept");
    committing.commit();
    rolling.rollback();
    assertHolds(queue, "kept");
  }

  @Test
  void aListenerCanRollBackAndCommit() throws Exception {
    put("a", "b");
    Inbox<String> heard = new Inbox<>();
    transacted.createConsumer(queue).setMessageListener(heard.listener(message -> {
      if (message.getJMSRedelivered()) transacted.commit();
      else transacted.rollback();
      return textOf(message) + message.getIntProperty("JMSXDeliveryCount");
    }));
    assertEquals(List.of("a1", "a2", "b1", "b2"), heard.take(4));
    transacted.close();
    assertHolds(queue);
  }

  @Test
  void oneTransactionReceivesMoreThanThePrefetch() throws JMSException {
    String[] texts = numbered(2500);
    put(transacted, queue, texts);
    transacted.commit();
    MessageConsumer consumer = transacted.createConsumer(queue);
    assertReceives(consumer, texts);
    transacted.rollback();
    assertReceives(consumer, texts);
    transacted.commit();
    transacted.close();
    assertHolds(queue);
  }
}
