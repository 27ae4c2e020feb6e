package waybill.interop.openmq;

import static org.junit.jupiter.api.Assertions.assertEquals;

import com.sun.messaging.jms.notification.ConnectionReconnectedEvent;
import jakarta.jms.Connection;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import org.junit.jupiter.api.Test;
import waybill.interop.BrokerControl;
import waybill.interop.BrokerControl.Ending;
import waybill.interop.Inbox;
import waybill.interop.JmsTestBase;
import waybill.interop.Provider;

class ReconnectTest extends JmsTestBase {
  @Test
  void aClientGoesOnAfterACrashWithItsProducersSubscriptionsAndTemporaryQueues() throws Exception {
    Connection lasting = connect(Provider.openMqFactory("imqReconnectEnabled=true", "imqReconnectAttempts=-1",
        "imqReconnectInterval=100", "imqAddressListIterations=-1", "imqDefaultUsername=" + BrokerControl.ORDINARY_USER,
        "imqDefaultPassword=" + BrokerControl.ORDINARY_PASSWORD), newName());
    Inbox<Object> reconnects = new Inbox<>();
    ((com.sun.messaging.jms.Connection) lasting).setEventListener(event -> {
      if (event instanceof ConnectionReconnectedEvent) reconnects.add(event);
    });
    Session own = autoSession(lasting);
    TemporaryQueue replies = own.createTemporaryQueue();
    MessageConsumer answers = own.createConsumer(replies);
    MessageConsumer subscriber = own.createDurableConsumer(topic, "news");
    MessageProducer producer = own.createProducer(queue);

    restartBroker(Ending.KILL);
    put(topic, "while away");
    reconnects.take();
    producer.send(own.createTextMessage("after"));
    put(own, replies, "reply");
    assertEquals("while away", textOf(next(subscriber)));
    assertEquals("reply", textOf(next(answers)));
    assertHolds(queue, "after");
  }
}
