package waybill.interop.standard;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;

import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Topic;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import waybill.interop.Inbox;
import waybill.interop.JmsTestBase;
import waybill.interop.NotForOpenMq;
import waybill.interop.Provider;

class QueueTest extends JmsTestBase {
  @ParameterizedTest
  @ValueSource(ints = {0, 1, 1000})
  @NotForOpenMq("Its receiveNoWait does not ask the broker")
  void receiveNoWaitFindsEveryWaitingMessageAndThenNone(int prefetch) throws JMSException {
    MessageConsumer consumer = autoSession(connect(Provider.factoryWithPrefetch(prefetch))).createConsumer(queue);
    assertNull(consumer.receiveNoWait());
    put("a", "b", "c");
    assertEquals(List.of("a", "b", "c"), drain(consumer));
  }

  @Test
  void moreMessagesThanAnyWindowHoldsArriveInOrder() throws JMSException {
    String[] texts = numbered(5000);
    MessageProducer producer = session.createProducer(queue);
    producer.setDeliveryMode(DeliveryMode.NON_PERSISTENT);
    for (String text : texts) producer.send(session.createTextMessage(text));
    assertHolds(queue, texts);
  }

  @Test
  void competingListenersGetEachMessageOnce() throws Exception {
    Inbox<String> heard = new Inbox<>();
    try (Connection workers = connect()) {
      for (int worker = 0; worker < 3; worker++) {
        autoSession(workers).createConsumer(queue).setMessageListener(heard.listener(JmsTestBase::textOf));
      }
      put(numbered(60));
      assertEquals(Set.of(numbered(60)), new HashSet<>(heard.take(60)));
    }
  }

  @Test
  void aStoppedConnectionDeliversNothingUntilItStarts() throws JMSException {
    MessageConsumer consumer = session.createConsumer(queue);
    connection.stop();
    put("held");
    assertNull(consumer.receiveNoWait());
    connection.start();
    assertReceives(consumer, "held");
  }

  @Test
  void anAnonymousProducerTellsAQueueFromATopicOfTheSameName() throws JMSException {
    Topic namesake = session.createTopic(queue.getQueueName());
    MessageConsumer subscriber = session.createConsumer(namesake);
    MessageProducer anonymous = session.createProducer(null);
    anonymous.send(queue, session.createTextMessage("for the queue"));
    anonymous.send(namesake, session.createTextMessage("for the topic"));
    assertHolds(queue, "for the queue");
    assertReceives(subscriber, "for the topic");
  }
}
