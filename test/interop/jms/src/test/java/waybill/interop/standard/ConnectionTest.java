package waybill.interop.standard;

import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.InvalidClientIDException;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.JMSSecurityException;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.List;
import org.junit.jupiter.api.Test;
import waybill.interop.BrokerControl;
import waybill.interop.JmsTestBase;
import waybill.interop.Provider;

class ConnectionTest extends JmsTestBase {
  @Test
  void aWrongPasswordIsASecurityException() {
    assertThrows(JMSSecurityException.class,
        () -> closeLater(Provider.factory().createConnection(BrokerControl.ORDINARY_USER, "wrong")).start());
  }

  @Test
  void aClientIdInUseIsRefusedAndItsHolderGoesOn() throws JMSException {
    String clientId = newName();
    Session holder = autoSession(connectAs(clientId));
    assertThrows(InvalidClientIDException.class, () -> connectAs(clientId));
    put(holder, queue, "still here");
    assertHolds(queue, "still here");
  }

  @Test
  void aClientIdIsFreeAsSoonAsItsConnectionHasClosed() throws JMSException {
    String clientId = newName();
    for (String text : numbered(5)) {
      try (Connection holder = connectAs(clientId)) {
        put(autoSession(holder), queue, text);
      }
    }
    assertHolds(queue, numbered(5));
  }

  @Test
  void anUnknownDestinationIsInvalidAndTheSessionGoesOn() throws JMSException {
    for (Destination unknown : List.of(newQueue("undeclared"), newTopic("undeclared"))) {
      assertThrows(InvalidDestinationException.class, () -> put(unknown, "lost"));
      assertThrows(InvalidDestinationException.class, () -> session.createConsumer(unknown));
    }
    put("still here");
    assertHolds(queue, "still here");
  }

  @Test
  void anAnonymousProducerSurvivesAnUnknownDestination() throws JMSException {
    MessageProducer anonymous = session.createProducer(null);
    Queue unknown = newQueue("undeclared");
    assertThrows(InvalidDestinationException.class, () -> anonymous.send(unknown, session.createMessage()));
    anonymous.send(queue, session.createTextMessage("next"));
    assertHolds(queue, "next");
  }
}
