package waybill.interop;

import jakarta.jms.ConnectionFactory;
import org.apache.qpid.jms.JmsConnectionFactory;

/** The JMS client under test. Outside the package qpid, only this class knows which one that is. */
public final class Provider {
  private Provider() {}

  /** Logs in as the administrator. */
  public static ConnectionFactory factory() {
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

  public static JmsConnectionFactory qpidFactory(String... uriOptions) {
    JmsConnectionFactory factory = Broker.factory(uriOptions);
    factory.setPassword(BrokerControl.administratorPassword());
    return factory;
  }
}
