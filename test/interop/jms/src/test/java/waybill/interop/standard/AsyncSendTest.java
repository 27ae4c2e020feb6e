package waybill.interop.standard;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;

import jakarta.jms.CompletionListener;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import waybill.interop.Inbox;
import waybill.interop.JmsTestBase;
import waybill.interop.NotForOpenMq;

class AsyncSendTest extends JmsTestBase {
  private final Inbox<Object> outcomes = new Inbox<>();
  private final CompletionListener listener = new CompletionListener() {
    @Override
    public void onCompletion(Message message) {
      outcomes.listener(JmsTestBase::textOf).onMessage(message);
    }

    @Override
    public void onException(Message message, Exception exception) {
      outcomes.add(exception);
    }
  };

  @ParameterizedTest
  @ValueSource(ints = {DeliveryMode.PERSISTENT, DeliveryMode.NON_PERSISTENT})
  void sendsCompleteAndArriveInOrder(int deliveryMode) throws Exception {
    String[] texts = numbered(200);
    MessageProducer producer = session.createProducer(queue);
    producer.setDeliveryMode(deliveryMode);
    for (String text : texts) producer.send(session.createTextMessage(text), listener);
    assertEquals(List.of(texts), outcomes.take(texts.length));
    assertHolds(queue, texts);
  }

  @Test
  void aCommitIncludesTheSendsThatAreUnderWay() throws Exception {
    String[] texts = numbered(20);
    Session transacted = connection.createSession(Session.SESSION_TRANSACTED);
    MessageProducer producer = transacted.createProducer(queue);
    for (String text : texts) producer.send(transacted.createTextMessage(text), listener);
    transacted.commit();
    assertEquals(List.of(texts), outcomes.take(texts.length));
    assertHolds(queue, texts);
  }

  @Test
  @NotForOpenMq("It throws at once for an unknown destination. ExtensionsTest has another refusal")
  void aRefusedSendReportsItsExceptionAndTheNextCompletes() throws Exception {
    MessageProducer anonymous = session.createProducer(null);
    anonymous.send(newQueue("undeclared"), session.createTextMessage("refused"), listener);
    assertInstanceOf(JMSException.class, outcomes.take());
    anonymous.send(queue, session.createTextMessage("taken"), listener);
    assertEquals("taken", outcomes.take());
  }
}
