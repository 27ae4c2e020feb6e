package waybill.interop;

import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.QueueConnectionFactory;
import jakarta.jms.TopicConnectionFactory;
import org.apache.qpid.jms.JmsConnectionFactory;

/**
 * The JMS client under test. Outside the package qpid, only this class knows which one that is,
 * and src/openmq has another in its place.
 */
public final class Provider {
  private Provider() {}

  /** Logs in as the administrator. */
  public static ConnectionFactory factory() {
    return qpidFactory();
  }

  public static QueueConnectionFactory queueFactory() {
    return qpidFactory();
  }

  public static TopicConnectionFactory topicFactory() {
    return qpidFactory();
  }

  /** With 0, a consumer takes a message from the broker only when the application asks for one. */
  public static ConnectionFactory factoryWithPrefetch(int messages) {
    return qpidFactory("jms.prefetchPolicy.all=" + messages);
  }

  /** Its connections get the broker's profile of this name. */
  public static ConnectionFactory factoryWithProfile(String profile) {
    return qpidFactory("amqp.vhost=" + profile);
  }

  /** A destination's name as this client must be given it. */
  public static String spell(String name) {
    return name;
  }

  /** The name by which the broker knows a destination. */
  public static String unspell(String name) {
    return name;
  }

  /** A message that the broker has for the consumer now, or null. */
  public static Message poll(MessageConsumer consumer) throws JMSException {
    return consumer.receiveNoWait();
  }

  public static JmsConnectionFactory qpidFactory(String... uriOptions) {
    JmsConnectionFactory factory = Broker.factory(uriOptions);
    factory.setPassword(BrokerControl.administratorPassword());
    return factory;
  }
}
