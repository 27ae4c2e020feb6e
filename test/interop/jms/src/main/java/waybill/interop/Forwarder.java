package waybill.interop;

import jakarta.jms.Connection;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;

/** Moves messages of any kind between queues. Arguments: FROM TO COUNT. */
public final class Forwarder {
  public static void main(String[] args) throws Exception {
    try (Connection connection = Broker.connect()) {
      Session session = connection.createSession(Session.AUTO_ACKNOWLEDGE);
      MessageConsumer from = session.createConsumer(session.createQueue(args[0]));
      MessageProducer to = session.createProducer(session.createQueue(args[1]));
      for (int left = Integer.parseInt(args[2]); left > 0; left--) to.send(Broker.next(from));
    }
  }
}
