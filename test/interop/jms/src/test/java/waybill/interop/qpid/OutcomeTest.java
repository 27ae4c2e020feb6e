package waybill.interop.qpid;

import static org.apache.qpid.jms.message.JmsMessageSupport.ACCEPTED;
import static org.apache.qpid.jms.message.JmsMessageSupport.JMS_AMQP_ACK_TYPE;
import static org.apache.qpid.jms.message.JmsMessageSupport.MODIFIED_FAILED;
import static org.apache.qpid.jms.message.JmsMessageSupport.REJECTED;
import static org.apache.qpid.jms.message.JmsMessageSupport.RELEASED;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import jakarta.jms.TransactionRolledBackException;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import waybill.interop.BrokerControl;
import waybill.interop.JmsTestBase;

/** Qpid JMS lets an application choose the AMQP outcome, and acknowledge one message at a time. */
class OutcomeTest extends JmsTestBase {
  private static final int INDIVIDUAL_ACKNOWLEDGE = 101;

  @Test
  void aFailedDeliveryIsCountedAndAReleasedOneIsNot() throws JMSException {
    put("again");
    try (MessageConsumer consumer = connection.createSession(Session.CLIENT_ACKNOWLEDGE).createConsumer(queue)) {
      assertDelivery("again", 1, settleNext(consumer, RELEASED));
      assertDelivery("again", 1, settleNext(consumer, MODIFIED_FAILED));
      assertDelivery("again", 2, settleNext(consumer, MODIFIED_FAILED));
      assertDelivery("again", 3, settleNext(consumer, ACCEPTED));
    }
    assertHolds(queue);
  }

  @Test
  void aRejectedMessageReachesTheDeadMessageQueueAtOnce() throws JMSException {
    put("poison");
    MessageConsumer consumer = connection.createSession(Session.CLIENT_ACKNOWLEDGE).createConsumer(queue);
    String selector = "JMSMessageID = '" + settleNext(consumer, REJECTED).getJMSMessageID() + "'";
    Message dead = next(session.createConsumer(session.createQueue("mq.sys.dmq"), selector));
    assertEquals("poison", textOf(dead));
    assertEquals("UNDELIVERABLE", dead.getObjectProperty("JMS_SUN_DMQ_UNDELIVERED_REASON"));
    assertEquals(1, dead.getObjectProperty("JMS_SUN_DMQ_DELIVERY_COUNT"));
    assertReceives(consumer);
  }

  @Test
  void anIndividualAcknowledgementLeavesItsNeighbours() throws JMSException {
    put("a", "b", "c");
    try (Session individual = connection.createSession(INDIVIDUAL_ACKNOWLEDGE)) {
      MessageConsumer consumer = individual.createConsumer(queue);
      List.of(next(consumer), next(consumer), next(consumer)).get(1).acknowledge();
    }
    assertHolds(queue, "a", "c");
  }

  @Test
  void aTransactionThatTheBrokerRolledBackIsNotReportedAsInDoubt() throws Exception {
    Session transacted = connection.createSession(Session.SESSION_TRANSACTED);
    put(transacted, queue, "undone");
    Matcher listed = Pattern.compile("\"id\":\"[^\"]+\"").matcher(BrokerControl.manage("transaction/list", "{}"));
    while (listed.find()) BrokerControl.manage("transaction/rollback", "{" + listed.group() + ",\"confirm\":true}");
    assertThrows(TransactionRolledBackException.class, transacted::commit);
    assertOnlyACommittedSendArrives(transacted, queue);
  }

  private static Message settleNext(MessageConsumer consumer, int outcome) throws JMSException {
    Message message = next(consumer);
    message.setIntProperty(JMS_AMQP_ACK_TYPE, outcome);
    message.acknowledge();
    return message;
  }
}
