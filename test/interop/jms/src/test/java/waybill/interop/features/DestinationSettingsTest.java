package waybill.interop.features;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import java.util.List;
import org.junit.jupiter.api.Test;
import waybill.interop.JmsTestBase;

class DestinationSettingsTest extends JmsTestBase {
  @Test
  void overridesReplaceWhatTheSenderAskedFor() throws JMSException {
    queue = newQueue("overridden");
    put("changed");
    Message received = next(session.createConsumer(queue));
    assertEquals(8, received.getJMSPriority());
    assertEquals(DeliveryMode.NON_PERSISTENT, received.getJMSDeliveryMode());
    assertTrue(received.getJMSExpiration() > System.currentTimeMillis(), "It has no expiry");
  }

  @Test
  void pausedProductionRefusesSends() throws JMSException {
    queue = newQueue("no-production");
    String reason = assertThrows(JMSException.class, () -> put("refused")).getMessage();
    assertTrue(reason.contains("paused"), reason);
    assertHolds(queue);
  }

  @Test
  void pausedConsumptionDeliversNothingButCanBeBrowsed() throws JMSException {
    queue = newQueue("no-consumption");
    put("held");
    assertReceives(session.createConsumer(queue));
    assertEquals(List.of("held"), browse(queue, null));
  }
}
