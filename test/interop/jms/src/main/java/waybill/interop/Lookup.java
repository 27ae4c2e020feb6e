package waybill.interop;

import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSContext;
import jakarta.jms.Queue;
import jakarta.jms.Topic;
import javax.naming.InitialContext;

/** Passes one text from a queue to a topic, knowing only three names in jndi.properties: FACTORY QUEUE TOPIC. */
public final class Lookup {
  public static void main(String[] args) throws Exception {
    InitialContext names = new InitialContext();
    try (JMSContext context = ((ConnectionFactory) names.lookup(args[0])).createContext()) {
      String text = context.createConsumer((Queue) names.lookup(args[1])).receiveBody(String.class);
      context.createProducer().send((Topic) names.lookup(args[2]), text + " from " + context.getClientID());
    }
  }
}
