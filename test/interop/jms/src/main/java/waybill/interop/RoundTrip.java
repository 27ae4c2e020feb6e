package waybill.interop;

import jakarta.jms.JMSContext;
import jakarta.jms.JMSRuntimeException;
import jakarta.jms.Queue;
import org.apache.qpid.jms.JmsConnectionFactory;

/** For each URI, sends itself a message and prints its JMSXUserID, or else the class of the failure. */
public final class RoundTrip {
  public static void main(String[] uris) {
    for (String uri : uris) {
      try (JMSContext context = new JmsConnectionFactory(uri + "&jms.populateJMSXUserID=true").createContext()) {
        Queue queue = context.createTemporaryQueue();
        context.createProducer().send(queue, "hello");
        System.out.println(context.createConsumer(queue).receive(50_000).getStringProperty("JMSXUserID"));
      } catch (JMSRuntimeException | jakarta.jms.JMSException failure) {
        System.out.println(failure.getClass().getSimpleName());
      }
    }
  }
}
