package waybill.interop;

import jakarta.jms.BytesMessage;
import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import jakarta.jms.Topic;
import java.util.HexFormat;
import org.apache.qpid.jms.JmsConnectionFactory;

/**
 * Shows a client of another protocol what JMS makes of its messages: each one on the queue "describe" is answered
 * with a MapMessage, until one has no reply-to. Before that it sends each kind of message to the queue "samples".
 * Argument: the broker's URI.
 */
public final class Describer {
  public static void main(String[] args) throws Exception {
    JmsConnectionFactory factory = Broker.factory();
    factory.setRemoteURI(args[0]);
    try (Connection connection = factory.createConnection()) {
      connection.start();
      Session session = connection.createSession(Session.AUTO_ACKNOWLEDGE);
      sendSamples(session);
      MessageConsumer requests = session.createConsumer(session.createQueue("describe"));
      MessageProducer replies = session.createProducer(null);
      for (Message request; (request = Broker.next(requests)).getJMSReplyTo() != null; ) {
        replies.send(request.getJMSReplyTo(), describe(request, session.createMapMessage()));
      }
    }
  }

  private static MapMessage describe(Message message, MapMessage facts) throws JMSException {
    facts.setJMSCorrelationID(message.getJMSMessageID());
    if (message instanceof TextMessage text) facts.setString("text", text.getText());
    if (message instanceof BytesMessage) facts.setString("bytes", HexFormat.of().formatHex(message.getBody(byte[].class)));
    facts.setBoolean("persistent", message.getJMSDeliveryMode() == DeliveryMode.PERSISTENT);
    facts.setInt("priority", message.getJMSPriority());
    facts.setLong("expiration", message.getJMSExpiration());
    facts.setString("type", message.getJMSType());
    facts.setString("correlationId", message.getJMSCorrelationID());
    facts.setBoolean("repliesToTopic", message.getJMSReplyTo() instanceof Topic);
    facts.setString("group", message.getStringProperty("JMSXGroupID"));
    facts.setString("note", message.getStringProperty("note"));
    if (message.propertyExists("count")) facts.setInt("count", message.getIntProperty("count"));
    return facts;
  }

  private static void sendSamples(Session session) throws JMSException {
    MessageProducer producer = session.createProducer(session.createQueue("samples"));
    TextMessage text = session.createTextMessage("gr\u00f6\u00dfer");
    text.setJMSType("order");
    text.setJMSCorrelationID("c1");
    text.setJMSReplyTo(session.createTopic("answers"));
    text.setStringProperty("JMSXGroupID", "g");
    text.setStringProperty("note", "a:b\n");
    text.setStringProperty("priority", "mine");
    text.setLongProperty("big", Long.MAX_VALUE);
    text.setFloatProperty("share", 0.1f);
    text.setBooleanProperty("urgent", true);
    producer.send(text, DeliveryMode.NON_PERSISTENT, 7, Message.DEFAULT_TIME_TO_LIVE);

    BytesMessage bytes = session.createBytesMessage();
    bytes.writeBytes(new byte[] {0, -1, 10});
    producer.send(bytes);
    MapMessage map = session.createMapMessage();
    map.setInt("n", 7);
    producer.send(map);
    StreamMessage stream = session.createStreamMessage();
    stream.writeString("a");
    stream.writeDouble(1.5);
    producer.send(stream);
    producer.send(session.createTextMessage("\u20ac".repeat(200_000)));
    producer.send(session.createMessage());
  }
}
