package waybill.interop.openmq;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.BytesMessage;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSException;
import jakarta.jms.JMSSecurityException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import waybill.interop.BrokerControl;
import waybill.interop.JmsTestBase;
import waybill.interop.Ports;
import waybill.interop.Provider;

class ServicesTest extends JmsTestBase {
  @ParameterizedTest
  @CsvSource({
      "PORTMAPPER, mq://localhost:%s/jms, 6000000", "PORTMAPPER, mq://localhost:%s/ssljms, 6000000",
      "PORTMAPPERS, mq+ssl://localhost:%s/ssljms, 1", "JMS, mqtcp://localhost:%s/jms, 1",
      "JMSS, mqssl://localhost:%s/ssljms, 1", "WEB, http://localhost:%s/imq/tunnel, 700000",
      "WEBS, https://localhost:%s/imqhttps/tunnel, 20000", "WEB, http://localhost:%s/imq/tunnel?ServerName=old:imqbroker, 1",
      "WEB, mqws://localhost:%s/wsjms, 6000000", "WEBS, mqwss://localhost:%s/wssjms, 20000"})
  void eachServiceCarriesMessagesBothWays(String service, String address, int size) throws JMSException {
    Session remote = autoSession(connect(factoryAt(address, service)));
    byte[] bytes = new byte[size];
    new Random(size).nextBytes(bytes);
    BytesMessage large = remote.createBytesMessage();
    large.writeBytes(bytes);
    remote.createProducer(queue).send(large);
    put(queue, numbered(10));
    MessageConsumer consumer = remote.createConsumer(queue);
    assertArrayEquals(bytes, next(consumer).getBody(byte[].class));
    assertReceives(consumer, numbered(10));
  }

  @Test
  void anImportedUserLogsInWithTheOldPasswordByBasicAndByDigest() throws JMSException {
    for (ConnectionFactory factory : new ConnectionFactory[] {Provider.factory(), digestFactory()}) {
      put(autoSession(closeLater(factory.createConnection("imported", "old secret"))), queue, "in");
    }
    assertHolds(queue, "in", "in");
  }

  @Test
  void digestRefusesAWrongPasswordAndAUserWithoutAnOldHash() {
    assertThrows(JMSSecurityException.class, () -> digestFactory().createConnection("imported", "wrong"));
    assertThrows(JMSSecurityException.class,
        () -> digestFactory().createConnection(BrokerControl.ORDINARY_USER, BrokerControl.ORDINARY_PASSWORD));
  }

  @Test
  void thereIsNoGuest() {
    assertThrows(JMSSecurityException.class, () -> Provider.factory().createConnection("guest", "guest"));
  }

  /** The TLS service is the one that has it switched on. */
  private static ConnectionFactory digestFactory() {
    return factoryAt("mq://localhost:%s/ssljms", "PORTMAPPER");
  }

  private static ConnectionFactory factoryAt(String address, String service) {
    return Provider.openMqFactory("imqAddressList=" + address.formatted(Ports.in(service + "_PORT")));
  }
}
