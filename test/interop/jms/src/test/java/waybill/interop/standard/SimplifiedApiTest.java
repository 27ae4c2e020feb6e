package waybill.interop.standard;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.InvalidDestinationRuntimeException;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import waybill.interop.JmsTestBase;
import waybill.interop.Provider;

class SimplifiedApiTest extends JmsTestBase {
  @Test
  void bodiesOfEachKindArriveAsSent() {
    JMSContext context = newContext(JMSContext.AUTO_ACKNOWLEDGE);
    context.createProducer().send(queue, "text").send(queue, new byte[] {1, 2}).send(queue, Map.of("n", 1L))
        .send(queue, new ArrayList<>(List.of("object")));
    JMSConsumer consumer = context.createConsumer(queue);
    assertEquals("text", nextText(consumer));
    assertArrayEquals(new byte[] {1, 2}, consumer.receiveBody(byte[].class, TIMEOUT_MS));
    assertEquals(Map.of("n", 1L), consumer.receiveBody(Map.class, TIMEOUT_MS));
    assertEquals(List.of("object"), consumer.receiveBody(ArrayList.class, TIMEOUT_MS));
    assertNull(consumer.receiveNoWait());
  }

  @Test
  void aProducersOptionsReachTheBroker() {
    JMSContext context = newContext(JMSContext.AUTO_ACKNOWLEDGE);
    context.createProducer().send(queue, "unmarked").setProperty("marked", true).send(queue, "ordinary")
        .setPriority(9).send(queue, "urgent").setDeliveryDelay(HOUR_MS).send(queue, "delayed");
    JMSConsumer consumer = context.createConsumer(queue, "marked");
    assertEquals("urgent", nextText(consumer));
    assertEquals("ordinary", nextText(consumer));
    assertNull(consumer.receiveNoWait());
  }

  @Test
  void aTransactedContextRollsBackAndCommits() throws JMSException {
    JMSContext context = newContext(JMSContext.SESSION_TRANSACTED);
    context.createProducer().send(queue, "dropped");
    context.rollback();
    context.createProducer().send(queue, "kept");
    context.commit();
    assertHolds(queue, "kept");
  }

  @Test
  void aContextRecoversAndAcknowledges() throws JMSException {
    put("a", "b");
    try (JMSContext context = newContext(JMSContext.CLIENT_ACKNOWLEDGE)) {
      JMSConsumer consumer = context.createConsumer(queue);
      assertEquals("a", nextText(consumer));
      context.recover();
      assertDelivery("a", 2, consumer.receive(TIMEOUT_MS));
      context.acknowledge();
    }
    assertHolds(queue, "b");
  }

  @Test
  void aContextSubscribesDurablyAndUnsubscribes() throws JMSException {
    JMSContext context = newContext(JMSContext.AUTO_ACKNOWLEDGE);
    context.setClientID(newName());
    context.createDurableConsumer(topic, "news").close();
    put(topic, "kept");
    try (JMSConsumer consumer = context.createDurableConsumer(topic, "news")) {
      assertEquals("kept", nextText(consumer));
    }
    context.unsubscribe("news");
    assertThrows(InvalidDestinationRuntimeException.class, () -> context.unsubscribe("news"));
  }

  private JMSContext newContext(int mode) {
    return closeLater(Provider.factory().createContext(mode));
  }

  private static String nextText(JMSConsumer consumer) {
    return consumer.receiveBody(String.class, TIMEOUT_MS);
  }
}
