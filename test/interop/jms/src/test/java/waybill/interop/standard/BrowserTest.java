package waybill.interop.standard;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.List;
import org.junit.jupiter.api.Test;
import waybill.interop.JmsTestBase;

class BrowserTest extends JmsTestBase {
  @Test
  void anEmptyQueueShowsNothing() throws JMSException {
    assertEquals(List.of(), browse(queue, null));
  }

  @Test
  void browsingChangesNothing() throws JMSException {
    put("a", "b");
    assertEquals(List.of("a", "b"), browse(queue, null));
    assertEquals(List.of("a", "b"), browse(queue, null));
    MessageConsumer consumer = session.createConsumer(queue);
    assertDelivery("a", 1, next(consumer));
    assertDelivery("b", 1, next(consumer));
  }

  @Test
  void aBrowserAppliesItsSelector() throws JMSException {
    putWith("colour", "red", queue, "a");
    putWith("colour", "blue", queue, "b", "c");
    assertEquals(List.of("b", "c"), browse(queue, "colour = 'blue'"));
  }

  @Test
  void aBrowserSeesMessagesInTheOrderOfDelivery() throws JMSException {
    putAtPriority(1, "low");
    putAtPriority(8, "high");
    assertEquals(List.of("high", "low"), browse(queue, null));
  }

  @Test
  void aBrowserWalksAQueueThatIsLongerThanItsPrefetch() throws JMSException {
    String[] texts = numbered(2500);
    Session transacted = connection.createSession(Session.SESSION_TRANSACTED);
    put(transacted, queue, texts);
    transacted.commit();
    assertEquals(List.of(texts), browse(queue, null));
  }

  @Test
  void anOpenBrowserKeepsNothingFromConsumers() throws JMSException {
    put("a", "b");
    assertTrue(session.createBrowser(queue).getEnumeration().hasMoreElements());
    assertHolds(queue, "a", "b");
  }
}
