package waybill.interop.features;

import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.ResourceAllocationException;
import jakarta.jms.Session;
import org.junit.jupiter.api.Test;
import waybill.interop.BrokerControl.Ending;
import waybill.interop.JmsTestBase;

class DuplicateTest extends JmsTestBase {
  private static final String ID = "_AMQ_DUPL_ID";

  @Test
  void aRepeatIsConfirmedAndDroppedEvenAfterTheOriginalWasConsumed() throws JMSException {
    putWith(ID, "1", queue, "original", "repeat");
    putWith(ID, "2", queue, "another");
    assertHolds(queue, "original", "another");
    putWith(ID, "1", queue, "late repeat");
    assertHolds(queue);
  }

  @Test
  void eachDestinationHasItsOwnIds() throws JMSException {
    MessageConsumer subscriber = session.createConsumer(topic);
    putWith(ID, "1", queue, "for the queue");
    putWith(ID, "1", topic, "for the topic", "repeat");
    assertHolds(queue, "for the queue");
    assertReceives(subscriber, "for the topic");
  }

  @Test
  void aTransactionDropsItsRepeatsAndCommitsTheRest() throws JMSException {
    putWith(ID, "1", queue, "original");
    Session transacted = connection.createSession(Session.SESSION_TRANSACTED);
    MessageProducer producer = transacted.createProducer(queue);
    producer.send(textWith(ID, "1", "repeat of an earlier one"));
    producer.send(textWith(ID, "2", "new"));
    producer.send(textWith(ID, "2", "repeat within the transaction"));
    transacted.commit();
    assertHolds(queue, "original", "new");
  }

  @Test
  void anIdThatWasRolledBackOrRefusedCanBeSentAgain() throws JMSException {
    queue = newQueue("reject-newest");
    Session transacted = connection.createSession(Session.SESSION_TRANSACTED);
    transacted.createProducer(queue).send(textWith(ID, "1", "rolled back"));
    transacted.rollback();
    put("a", "b", "c");
    assertThrows(ResourceAllocationException.class, () -> putWith(ID, "1", queue, "refused"));
    assertHolds(queue, "a", "b", "c");
    putWith(ID, "1", queue, "retried");
    assertHolds(queue, "retried");
  }

  @Test
  void idsOutliveACrash() throws Exception {
    putWith(ID, "1", queue, "original");
    restartBroker(Ending.KILL);
    putWith(ID, "1", queue, "repeat");
    assertHolds(queue, "original");
  }
}
