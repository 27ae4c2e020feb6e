package waybill.interop.features;

import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import org.junit.jupiter.api.Test;

class RedeliveryTest extends FeatureTestBase {
  @Test
  void eachFailureLengthensTheWait() throws JMSException {
    queue = newQueue("slow-retry");
    put("again");
    Session transacted = connection.createSession(Session.SESSION_TRANSACTED);
    MessageConsumer consumer = transacted.createConsumer(queue);
    next(consumer);
    for (long delayMs : new long[] {200, 400}) {
      long failedAt = System.currentTimeMillis();
      transacted.rollback();
      next(consumer);
      long waitedMs = System.currentTimeMillis() - failedAt;
      // Both clocks are read in whole milliseconds.
      assertTrue(waitedMs >= delayMs - 2, "Waited " + waitedMs + " ms of " + delayMs);
    }
  }

  @Test
  void aMessageHeldPastTheDeadlineGoesToAnotherConsumer() throws JMSException {
    queue = newQueue("deadline");
    put("stuck");
    assertDelivery("stuck", 1, next(sessionWithoutPrefetch(Session.CLIENT_ACKNOWLEDGE).createConsumer(queue)));
    assertDelivery("stuck", 2, next(session.createConsumer(queue)));
  }
}
