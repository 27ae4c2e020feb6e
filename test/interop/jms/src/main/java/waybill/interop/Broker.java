package waybill.interop;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import org.apache.qpid.jms.JmsConnectionFactory;

/** Reaches the broker that AMQP_PORT, AMQP_USER and AMQP_PASSWORD name. */
final class Broker {
  private static final long TIMEOUT_MS = 50_000;

  private Broker() {}

  static JmsConnectionFactory factory(String... uriOptions) {
    String uri = "amqp://127.0.0.1:" + Ports.in("AMQP_PORT") + "?" + String.join("&", uriOptions);
    JmsConnectionFactory factory = new JmsConnectionFactory(System.getenv("AMQP_USER"), System.getenv("AMQP_PASSWORD"), uri);
    // Both are endless by default.
    factory.setSendTimeout(TIMEOUT_MS);
    factory.setRequestTimeout(TIMEOUT_MS);
    return factory;
  }

  static Connection connect(String... uriOptions) throws JMSException {
    Connection connection = factory(uriOptions).createConnection();
    connection.start();
    return connection;
  }

  /** The next message, which must come. */
  static Message next(MessageConsumer consumer) throws JMSException {
    Message message = consumer.receive(TIMEOUT_MS);
    if (message == null) throw new JMSException("No message came within " + TIMEOUT_MS + " ms");
    return message;
  }
}
