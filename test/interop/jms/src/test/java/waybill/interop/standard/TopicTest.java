package waybill.interop.standard;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.List;
import org.junit.jupiter.api.Test;
import waybill.interop.JmsTestBase;

class TopicTest extends JmsTestBase {
  @Test
  void everySubscriberGetsEveryMessageInOrder() throws JMSException {
    MessageConsumer near = session.createConsumer(topic);
    MessageConsumer far = autoSession(connect()).createConsumer(topic);
    put(topic, "a", "b", "c");
    assertReceives(near, "a", "b", "c");
    assertReceives(far, "a", "b", "c");
  }

  @Test
  void aPlainSubscriptionLastsOnlyAsLongAsItsConsumer() throws JMSException {
    put(topic, "before");
    try (MessageConsumer subscriber = session.createConsumer(topic)) {
      assertReceives(subscriber);
      put(topic, "unread");
    }
    put(topic, "between");
    MessageConsumer subscriber = session.createConsumer(topic);
    put(topic, "after");
    assertReceives(subscriber, "after");
  }

  @Test
  void noLocalLeavesOutEverySessionOfItsOwnConnection() throws JMSException {
    MessageConsumer noLocal = session.createConsumer(topic, null, true);
    MessageConsumer all = session.createConsumer(topic);
    put(topic, "own session");
    put(autoSession(connection), topic, "own connection");
    put(autoSession(connect()), topic, "foreign");
    assertReceives(noLocal, "foreign");
    assertReceives(all, "own session", "own connection", "foreign");
  }

  @Test
  void noLocalAlsoLeavesOutWhatItsConnectionCommits() throws JMSException {
    MessageConsumer noLocal = session.createConsumer(topic, null, true);
    for (Connection sender : List.of(connection, connect())) {
      Session transacted = sender.createSession(Session.SESSION_TRANSACTED);
      put(transacted, topic, sender == connection ? "own" : "foreign");
      transacted.commit();
    }
    assertReceives(noLocal, "foreign");
  }
}
