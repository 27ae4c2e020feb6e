package waybill.interop.openmq;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.InvalidClientIDException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageProducer;
import jakarta.jms.ResourceAllocationException;
import jakarta.jms.Session;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import org.junit.jupiter.api.Test;
import waybill.interop.JmsTestBase;
import waybill.interop.Ports;
import waybill.interop.Provider;

/** The attributes of a connection factory that change what the broker is sent. */
class FactoryAttributesTest extends JmsTestBase {
  @Test
  void theOlderFormOfAnAddressLeadsToTheBroker() throws JMSException {
    String port = "imqBrokerHostPort=" + Ports.in("PORTMAPPER_PORT");
    put(autoSession(connectWith("imqBrokerHostName=127.0.0.1", port, "imqAddressList=")), queue, "a");
    assertHolds(queue, "a");
  }

  @Test
  void aPresetClientIdHasOneHolder() throws JMSException {
    String preset = "imqConfiguredClientID=${u}" + newName();
    connectWith(preset);
    assertThrows(InvalidClientIDException.class, () -> connectWith(preset));
  }

  @Test
  void aNonPersistentSenderThatAsksIsToldOfARefusal() throws JMSException {
    Session asking = autoSession(connectWith("imqAckOnProduce=true"));
    MessageProducer producer = asking.createProducer(newQueue("reject-newest"));
    producer.setDeliveryMode(DeliveryMode.NON_PERSISTENT);
    for (int n = 0; n < 3; n++) producer.send(asking.createMessage());
    assertThrows(ResourceAllocationException.class, () -> producer.send(asking.createMessage()));
  }

  @Test
  void sendsAndAcknowledgementsThatWaitForNoAnswerTakeEffect() throws JMSException {
    try (Connection hasty = connectWith("imqAckOnProduce=false", "imqAckOnAcknowledge=false")) {
      Session own = autoSession(hasty);
      put(own, queue, "a", "b");
      assertEquals("a", textOf(next(own.createConsumer(queue))));
    }
    assertHolds(queue, "b");
  }

  @Test
  void aBrowserFetchesInSmallChunks() throws JMSException {
    put(numbered(5));
    Session browsing = autoSession(connectWith("imqQueueBrowserMaxMessagesPerRetrieve=2"));
    List<?> seen = Collections.list((Enumeration<?>) browsing.createBrowser(queue).getEnumeration());
    assertEquals(5, seen.size());
    assertEquals("4", textOf((Message) seen.get(4)));
  }

  @Test
  void thePropertiesAndOverridesThatTheRuntimeSetsArrive() throws JMSException {
    Session transacted = connectWith("imqSetJMSXUserID=true", "imqSetJMSXAppID=true", "imqSetJMSXProducerTXID=true",
        "imqSetJMSXConsumerTXID=true", "imqSetJMSXRcvTimestamp=true", "imqOverrideJMSPriority=true", "imqJMSPriority=7")
        .createSession(Session.SESSION_TRANSACTED);
    put(transacted, queue, "a");
    transacted.commit();
    Message received = next(transacted.createConsumer(queue, "JMSPriority = 7 AND JMSXAppID IS NOT NULL"));
    assertEquals(System.getenv("AMQP_USER"), received.getStringProperty("JMSXUserID"));
    for (String name : List.of("JMSXProducerTXID", "JMSXConsumerTXID", "JMSXRcvTimestamp"))
      assertNotNull(received.getObjectProperty(name), name);
  }

  private Connection connectWith(String... attributes) throws JMSException {
    return connect(Provider.openMqFactory(attributes));
  }
}
