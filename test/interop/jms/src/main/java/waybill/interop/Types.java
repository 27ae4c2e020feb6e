package waybill.interop;

import jakarta.jms.BytesMessage;
import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageEOFException;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/**
 * Prints what JMS makes of each message, with the Java type of every value, and answers it with a new message built
 * from those values. Arguments: QUEUE COUNT.
 */
public final class Types {
  public static void main(String[] args) throws Exception {
    try (Connection connection = Broker.connect()) {
      Session session = connection.createSession(Session.AUTO_ACKNOWLEDGE);
      MessageConsumer consumer = session.createConsumer(session.createQueue(args[0]));
      MessageProducer producer = session.createProducer(null);
      for (int left = Integer.parseInt(args[1]); left > 0; left--) {
        Message request = Broker.next(consumer);
        Message reply = copyBody(request, session);
        Map<String, String> properties = new TreeMap<>();
        for (String name : names(request.getPropertyNames())) {
          if (name.equals("JMSXDeliveryCount")) continue;
          properties.put(name, shown(request.getObjectProperty(name)));
          reply.setObjectProperty(name, request.getObjectProperty(name));
        }
        System.out.printf(" %s type=%s correlation=%s priority=%d mode=%d expires=%b replyTo=%s%n",
            properties, request.getJMSType(), request.getJMSCorrelationID(), request.getJMSPriority(),
            request.getJMSDeliveryMode(), request.getJMSExpiration() > request.getJMSTimestamp(),
            request.getJMSReplyTo() instanceof Queue ? "queue" : "topic");
        reply.setJMSCorrelationID(request.getJMSMessageID());
        reply.setJMSReplyTo(session.createTopic("news"));
        producer.send(request.getJMSReplyTo(), reply);
      }
    }
  }

  private static Message copyBody(Message message, Session session) throws JMSException {
    if (message instanceof TextMessage text) {
      System.out.print("TextMessage " + text.getText());
      return session.createTextMessage(text.getText());
    }
    if (message instanceof BytesMessage bytes) {
      byte[] body = new byte[(int) bytes.getBodyLength()];
      bytes.readBytes(body);
      System.out.print("BytesMessage " + shown(body));
      BytesMessage copy = session.createBytesMessage();
      copy.writeBytes(body);
      return copy;
    }
    if (message instanceof MapMessage map) {
      MapMessage copy = session.createMapMessage();
      Map<String, String> entries = new TreeMap<>();
      for (String name : names(map.getMapNames())) {
        entries.put(name, shown(map.getObject(name)));
        copy.setObject(name, map.getObject(name));
      }
      System.out.print("MapMessage " + entries);
      return copy;
    }
    if (message instanceof StreamMessage stream) {
      StreamMessage copy = session.createStreamMessage();
      List<String> items = new ArrayList<>();
      try {
        while (true) {
          Object item = stream.readObject();
          items.add(shown(item));
          copy.writeObject(item);
        }
      } catch (MessageEOFException end) {
        System.out.print("StreamMessage " + items);
        return copy;
      }
    }
    System.out.print("Message");
    return session.createMessage();
  }

  private static List<String> names(Enumeration<?> names) {
    return Collections.list(names).stream().map(String::valueOf).toList();
  }

  private static String shown(Object value) {
    if (value == null) return "null";
    return value instanceof byte[] bytes ? Arrays.toString(bytes) : value.getClass().getSimpleName() + ":" + value;
  }
}
