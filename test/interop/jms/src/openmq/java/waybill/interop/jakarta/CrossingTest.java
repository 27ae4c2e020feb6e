package waybill.interop.jakarta;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;

import jakarta.jms.BytesMessage;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import jakarta.jms.Topic;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import waybill.interop.JmsTestBase;
import waybill.interop.Ports;
import waybill.interop.Provider;

/** Between Open MQ's client and Qpid JMS, which speaks AMQP. */
@SuppressWarnings("unchecked")
class CrossingTest extends JmsTestBase {
  private static final List<Object> PROPERTIES = List.of(true, (byte) -1, (short) -2, -3, -4L, 0.5f, 0.25, "h\0é 🚚");
  private static final byte[] BYTES = {0, -1, 2};

  private Session sender;
  private Session receiver;

  @ParameterizedTest(name = "from Open MQ: {0}")
  @ValueSource(booleans = {true, false})
  void headersAndPropertiesCross(boolean fromOpenMq) throws JMSException {
    Message sent = open(fromOpenMq).createMessage();
    sent.setJMSCorrelationID("order 🚚");
    sent.setJMSType("invoice");
    sent.setJMSReplyTo(sender.createTopic("replies"));
    sent.setStringProperty("JMSXGroupID", "north");
    sent.setIntProperty("JMSXGroupSeq", 3);
    for (Object value : PROPERTIES) sent.setObjectProperty("a" + value.getClass().getSimpleName(), value);
    Message received = cross(sent);
    assertEquals(headersOf(sent), headersOf(received));
    for (String name : (List<String>) Collections.list(sent.getPropertyNames())) {
      assertEquals(sent.getObjectProperty(name), received.getObjectProperty(name), name);
    }
  }

  @ParameterizedTest(name = "from Open MQ: {0}")
  @ValueSource(booleans = {true, false})
  void everyKindOfBodyCrosses(boolean fromOpenMq) throws JMSException {
    List<Object> values = new ArrayList<>(PROPERTIES);
    values.addAll(List.of('é', 1, 1, "long ".repeat(20_000)));
    MapMessage map = open(fromOpenMq).createMapMessage();
    StreamMessage stream = sender.createStreamMessage();
    BytesMessage bytes = sender.createBytesMessage();
    for (int i = 0; i < values.size(); i++) {
      map.setObject("key" + i, values.get(i));
      stream.writeObject(values.get(i));
    }
    stream.writeBytes(BYTES);
    stream.writeObject(null);
    bytes.writeBytes(BYTES);

    assertEquals("h\0é 🚚", textOf(cross(sender.createTextMessage("h\0é 🚚"))));
    assertArrayEquals(BYTES, cross(bytes).getBody(byte[].class));
    assertEquals(values, cross(sender.createObjectMessage(new ArrayList<>(values))).getBody(ArrayList.class));
    Map<String, Object> entries = cross(map).getBody(Map.class);
    StreamMessage items = (StreamMessage) cross(stream);
    for (int i = 0; i < values.size(); i++) {
      assertEquals(values.get(i), entries.get("key" + i));
      assertEquals(values.get(i), items.readObject());
    }
    assertArrayEquals(BYTES, (byte[]) items.readObject());
    assertNull(items.readObject());
    assertEquals(false, ((MapMessage) cross(sender.createMapMessage())).getMapNames().hasMoreElements());
  }

  @ParameterizedTest(name = "from Open MQ: {0}")
  @ValueSource(booleans = {true, false})
  void aReplyReachesTheOthersTemporaryQueue(boolean fromOpenMq) throws JMSException {
    Message request = open(fromOpenMq).createMessage();
    Queue replies = sender.createTemporaryQueue();
    request.setJMSReplyTo(replies);
    Message received = cross(request);
    Message reply = receiver.createMessage();
    reply.setJMSCorrelationID(received.getJMSMessageID());
    receiver.createProducer(received.getJMSReplyTo()).send(reply);
    next(sender.createConsumer(replies, "JMSCorrelationID = '" + request.getJMSMessageID() + "'"));
  }

  private Session open(boolean fromOpenMq) throws JMSException {
    var login = Provider.openMqFactory().getConfiguration();
    Session amqp = autoSession(connect(new JmsConnectionFactory(login.getProperty("imqDefaultUsername"),
        login.getProperty("imqDefaultPassword"), "amqp://127.0.0.1:" + Ports.in("AMQP_PORT"))));
    receiver = fromOpenMq ? amqp : session;
    return sender = fromOpenMq ? session : amqp;
  }

  private Message cross(Message message) throws JMSException {
    sender.createProducer(sender.createQueue(queue.getQueueName())).send(message, DeliveryMode.PERSISTENT, 7, HOUR_MS);
    try (MessageConsumer consumer = receiver.createConsumer(receiver.createQueue(queue.getQueueName()))) {
      return next(consumer);
    }
  }

  private static List<Object> headersOf(Message message) throws JMSException {
    return List.of(message.getJMSMessageID(), message.getJMSCorrelationID(), message.getJMSType(),
        ((Queue) message.getJMSDestination()).getQueueName(), ((Topic) message.getJMSReplyTo()).getTopicName(),
        message.getJMSDeliveryMode(), message.getJMSPriority(), message.getJMSTimestamp(), message.getJMSExpiration());
  }
}
