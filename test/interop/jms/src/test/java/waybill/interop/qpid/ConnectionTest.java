package waybill.interop.qpid;

import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.apache.qpid.jms.JmsSendTimedOutException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import waybill.interop.JmsTestBase;
import waybill.interop.Provider;

class ConnectionTest extends JmsTestBase {
  @Test
  void heartbeatsKeepAWaitingConsumerConnected() throws JMSException {
    MessageConsumer consumer = sessionWith("amqp.idleTimeout=2000").createConsumer(queue);
    assertNull(consumer.receive(3000));
    put("awake");
    assertReceives(consumer, "awake");
  }

  @Test
  void theBrokerRefusesAMalformedSelectorThatTheClientLetsThrough() throws JMSException {
    Session trusting = sessionWith("jms.validateSelector=false");
    String reason = assertThrows(JMSException.class, () -> trusting.createConsumer(queue, "colour = = 1")).getMessage();
    assertTrue(reason.contains("amqp:invalid-field"), reason);
  }

  @Test
  void theBrokerWithholdsAnExpiredMessageThatTheClientWouldLetThrough() throws JMSException {
    putExpired(queue, "stale");
    put("fresh");
    assertReceives(sessionWith("jms.localMessageExpiry=false").createConsumer(queue), "fresh");
  }

  @ParameterizedTest
  @ValueSource(strings = {"DEFAULT", "UUID", "UUID_STRING", "PREFIXED_UUID_STRING"})
  void aSelectorSeesEachTypeOfMessageIdAsTheClientShowsIt(String type) throws JMSException {
    put("other");
    Message wanted = session.createTextMessage("wanted");
    sessionWith("jms.messageIDPolicy.messageIDType=" + type).createProducer(queue).send(wanted);
    assertReceives(session.createConsumer(queue, "JMSMessageID = '" + wanted.getJMSMessageID() + "'"), "wanted");
  }

  @Test
  void presettledSendsStillObeyTheirTransaction() throws JMSException {
    Connection presettling = connect(Provider.qpidFactory("jms.presettlePolicy.presettleProducers=true"));
    Session transacted = presettling.createSession(Session.SESSION_TRANSACTED);
    assertOnlyACommittedSendArrives(transacted, queue);
  }

  @Test
  void aSendToAFullQueueUnderFlowControlWaitsUntilItsTimeOut() throws JMSException {
    queue = newQueue("flow-control");
    put("a", "b", "c");
    JmsConnectionFactory impatient = Provider.qpidFactory();
    impatient.setSendTimeout(300);
    Session blocked = autoSession(connect(impatient));
    assertThrows(JmsSendTimedOutException.class, () -> put(blocked, queue, "no room"));
    assertHolds(queue, "a", "b", "c");
  }

  private Session sessionWith(String uriOption) throws JMSException {
    return autoSession(connect(Provider.qpidFactory(uriOption)));
  }
}
