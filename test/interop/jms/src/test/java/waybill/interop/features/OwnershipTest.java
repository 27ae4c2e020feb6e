package waybill.interop.features;

import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.JMSException;
import jakarta.jms.JMSSecurityException;
import jakarta.jms.Session;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import waybill.interop.BrokerControl;
import waybill.interop.JmsTestBase;
import waybill.interop.Provider;

class OwnershipTest extends JmsTestBase {
  private Session ordinary;

  @BeforeEach
  void logIn() throws JMSException {
    ordinary = autoSession(
        closeLater(Provider.factory().createConnection(BrokerControl.ORDINARY_USER, BrokerControl.ORDINARY_PASSWORD)));
  }

  @Test
  void anotherUsersSubscriptionCanBeNeitherReadNorRemoved() throws JMSException {
    String name = newName();
    session.createSharedDurableConsumer(topic, name).close();
    put(topic, "private");
    assertThrows(JMSSecurityException.class, () -> ordinary.createSharedDurableConsumer(topic, name));
    assertThrows(JMSException.class, () -> ordinary.unsubscribe(name));
    assertReceives(session.createSharedDurableConsumer(topic, name), "private");
  }

  @Test
  void theDeadMessageQueueIsForAdministrators() {
    assertThrows(JMSSecurityException.class, () -> ordinary.createConsumer(ordinary.createQueue("mq.sys.dmq")));
  }
}
