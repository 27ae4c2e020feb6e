package waybill.interop.qpid;

import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.TransactionRolledBackException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import waybill.interop.BrokerControl;
import waybill.interop.BrokerControl.Ending;
import waybill.interop.Inbox;
import waybill.interop.JmsTestBase;
import waybill.interop.Ports;

/** A failover: URL carries an application over a crash of the broker. */
class FailoverTest extends JmsTestBase {
  private static final int MOST_SENDS = 50_000;

  private Connection surviving;

  @BeforeEach
  void connectWithFailover() throws JMSException {
    String uri = "failover:(amqp://127.0.0.1:" + Ports.in("AMQP_PORT") + ")?failover.maxReconnectDelay=200";
    surviving = connect(
        new JmsConnectionFactory(BrokerControl.ORDINARY_USER, BrokerControl.ORDINARY_PASSWORD, uri), newName());
  }

  @Test
  void sendsThatSpanACrashArriveOnceWhereIdsAreChecked() throws Exception {
    queue = newQueue("unique-ids");
    Session sending = autoSession(surviving);
    MessageProducer producer = sending.createProducer(queue);
    Inbox<String> confirmed = new Inbox<>();
    AtomicBoolean restarted = new AtomicBoolean();
    FutureTask<Integer> sender = new FutureTask<>(() -> {
      int count = 0;
      while (!restarted.get() && count < MOST_SENDS) {
        String text = String.valueOf(count++);
        producer.send(sending.createTextMessage(text));
        confirmed.add(text);
      }
      return count;
    });
    new Thread(sender).start();
    confirmed.take(10);
    restartBroker(Ending.KILL);
    restarted.set(true);
    assertHolds(queue, numbered(sender.get()));
  }

  @Test
  void aDurableSubscriberCarriesOnAndAnOpenTransactionRollsBack() throws Exception {
    MessageConsumer subscriber = autoSession(surviving).createDurableConsumer(topic, "news");
    Session transacted = surviving.createSession(Session.SESSION_TRANSACTED);
    put(transacted, queue, "interrupted");
    restartBroker(Ending.KILL);
    put(topic, "after");
    assertReceives(subscriber, "after");
    assertThrows(TransactionRolledBackException.class, transacted::commit);
    put(transacted, queue, "retried");
    transacted.commit();
    assertHolds(queue, "retried");
  }
}
