package waybill.interop;

import com.sun.messaging.XAConnectionFactory;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.QueueConnectionFactory;
import jakarta.jms.TopicConnectionFactory;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Open MQ's client, in place of the class of this name in src/test. */
public final class Provider {
  /** This client's receiveNoWait looks only in its own buffer, so a message that should not come is given a moment. */
  private static final long POLL_MS = 10;

  private Provider() {}

  /** Logs in as the administrator. */
  public static ConnectionFactory factory() {
    return openMqFactory();
  }

  public static QueueConnectionFactory queueFactory() {
    return configured(new com.sun.messaging.QueueConnectionFactory());
  }

  public static TopicConnectionFactory topicFactory() {
    return configured(new com.sun.messaging.TopicConnectionFactory());
  }

  /** This client cannot prefetch fewer than one. */
  public static ConnectionFactory factoryWithPrefetch(int messages) {
    return openMqFactory("imqConsumerFlowLimit=" + Math.max(1, messages));
  }

  public static ConnectionFactory factoryWithProfile(String profile) {
    throw new UnsupportedOperationException("This client names no host, by which the suite's profiles are chosen");
  }

  public static String spell(String name) {
    return Pattern.compile("[^\\w.*>]").matcher(name)
        .replaceAll(found -> Matcher.quoteReplacement("$%x$".formatted((int) found.group().charAt(0))));
  }

  public static String unspell(String name) {
    return Pattern.compile("\\$(\\p{XDigit}+)\\$").matcher(name)
        .replaceAll(found -> Character.toString(Integer.parseInt(found.group(1), 16)));
  }

  public static Message poll(MessageConsumer consumer) throws JMSException {
    return consumer.receive(POLL_MS);
  }

  /** Each property is `name=value`. */
  public static com.sun.messaging.ConnectionFactory openMqFactory(String... properties) {
    return configured(new com.sun.messaging.ConnectionFactory(), properties);
  }

  public static XAConnectionFactory xaFactory(String... properties) {
    return configured(new XAConnectionFactory(), properties);
  }

  private static <F extends com.sun.messaging.ConnectionFactory> F configured(F factory, String... properties) {
    try {
      factory.setProperty("imqAddressList", "mq://127.0.0.1:" + Ports.in("PORTMAPPER_PORT"));
      factory.setProperty("imqDefaultUsername", System.getenv("AMQP_USER"));
      factory.setProperty("imqDefaultPassword", BrokerControl.administratorPassword());
      // It is endless by default.
      factory.setProperty("imqAckTimeout", "50000");
      for (String property : properties) factory.setProperty(property.split("=")[0], property.split("=", 2)[1]);
      return factory;
    } catch (JMSException refused) {
      throw new IllegalArgumentException(refused);
    }
  }
}
