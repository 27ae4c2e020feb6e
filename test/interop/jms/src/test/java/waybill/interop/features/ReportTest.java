package waybill.interop.features;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;

import jakarta.jms.BytesMessage;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import org.junit.jupiter.api.Test;
import waybill.interop.BrokerControl.Ending;
import waybill.interop.JmsTestBase;
import waybill.interop.Provider;

/** Reports, segments and groups, with the properties that a program written for IBM MQ sets. */
class ReportTest extends JmsTestBase {
  private static final String FEEDBACK = "JMS_IBM_Feedback";
  private static final String FLAGS = "JMS_IBM_MQMD_MsgFlags";
  private static final String LENGTH = "JMS_IBM_MQMD_OriginalLength";

  @Test
  void arrivalIsReportedAtOnceAndDeliveryAtTheCommit() throws JMSException {
    Queue replies = session.createTemporaryQueue();
    Message order = textWith("JMS_IBM_Report_COA", 1792, "order");
    order.setIntProperty("JMS_IBM_Report_COD", 2048);
    order.setJMSReplyTo(replies);
    send(order);
    MessageConsumer reports = session.createConsumer(replies);
    Message arrival = next(reports);
    assertEquals(259, arrival.getIntProperty(FEEDBACK));
    assertEquals(order.getJMSMessageID(), arrival.getJMSCorrelationID());
    assertEquals("order", textOf(arrival));

    Session transacted = connection.createSession(Session.SESSION_TRANSACTED);
    MessageConsumer consumer = transacted.createConsumer(queue);
    next(consumer);
    transacted.rollback();
    next(consumer);
    assertNull(reports.receiveNoWait());
    transacted.commit();
    assertEquals(260, next(reports).getIntProperty(FEEDBACK));
    assertNull(reports.receiveNoWait());
  }

  @Test
  void segmentsFromEitherSideOfACrashMakeOneMessageWithOneReport() throws Exception {
    Queue replies = newQueue("plain");
    sendSegment(replies, 2, 6, new byte[] {3, 4, 5});
    restartBroker(Ending.KILL);
    MessageConsumer consumer = consumerWith("complete", queue);
    assertNull(consumer.receiveNoWait());
    sendSegment(replies, 0, 2, new byte[] {1, 2});
    assertArrayEquals(new byte[] {1, 2, 3, 4, 5}, next(consumer).getBody(byte[].class));
    assertEquals(5, next(session.createConsumer(replies)).getIntProperty(LENGTH));
    assertHolds(replies);
  }

  @Test
  void textAndAMapThatTheBrokerSplitComeBackAsTheyWere() throws JMSException {
    queue = newQueue("small-messages");
    Queue replies = newQueue("plain");
    String text = "añ€😀".repeat(1000);
    Message letter = textWith(FLAGS, 1, text);
    letter.setIntProperty("JMS_IBM_Report_COA", 1792);
    letter.setJMSReplyTo(replies);
    MapMessage map = session.createMapMessage();
    map.setString("text", text);
    map.setIntProperty(FLAGS, 1);
    send(letter);
    send(map);

    MessageConsumer consumer = consumerWith("complete", queue);
    assertEquals(text, textOf(next(consumer)));
    assertEquals(text, ((MapMessage) next(consumer)).getString("text"));
    assertEquals(10_000, next(consumerWith("complete", replies)).getBody(byte[].class).length);
  }

  @Test
  void aGroupComesWholeAndInOrder() throws JMSException {
    MessageConsumer consumer = consumerWith("all-messages,logical-order", queue);
    for (int number : new int[] {3, 1, 2}) {
      assertNull(consumer.receiveNoWait());
      Message message = textWith("JMSXGroupID", "g", "part " + number);
      message.setIntProperty("JMSXGroupSeq", number);
      message.setBooleanProperty("JMS_IBM_Last_Msg_In_Group", number == 3);
      send(message);
    }
    assertReceives(consumer, "part 1", "part 2", "part 3");
  }

  private void sendSegment(Queue replies, long offset, int flags, byte[] data) throws JMSException {
    BytesMessage segment = session.createBytesMessage();
    segment.writeBytes(data);
    segment.setStringProperty("JMSXGroupID", "M");
    segment.setLongProperty("JMS_IBM_MQMD_Offset", offset);
    segment.setIntProperty(FLAGS, flags);
    segment.setIntProperty("JMS_IBM_Report_COD", 2048);
    segment.setJMSReplyTo(replies);
    send(segment);
  }

  private void send(Message message) throws JMSException {
    session.createProducer(queue).send(message);
  }

  private MessageConsumer consumerWith(String options, Queue source) throws JMSException {
    return session.createConsumer(session.createQueue(Provider.spell(Provider.unspell(source.getQueueName()) + "?get=" + options)));
  }
}
