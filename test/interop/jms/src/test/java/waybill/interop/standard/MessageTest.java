package waybill.interop.standard;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;

import jakarta.jms.BytesMessage;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.ObjectMessage;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import waybill.interop.JmsTestBase;
import waybill.interop.NotForOpenMq;

class MessageTest extends JmsTestBase {
  private static final List<Object> VALUES = List.of(true, (byte) -1, (short) -2, -3, -4L, 0.5f, 0.25, "héllo 🚚");

  @ParameterizedTest
  @ValueSource(ints = {DeliveryMode.PERSISTENT, DeliveryMode.NON_PERSISTENT})
  void headersAndTypedPropertiesArriveAsSent(int deliveryMode) throws JMSException {
    Message sent = session.createMessage();
    sent.setJMSCorrelationID("order-7");
    sent.setJMSType("invoice");
    sent.setJMSReplyTo(session.createTopic("replies"));
    for (Object value : VALUES) sent.setObjectProperty(nameOf(value), value);
    session.createProducer(queue).send(sent, deliveryMode, 7, HOUR_MS);

    Message received = next(session.createConsumer(queue));
    assertEquals(headersOf(sent), headersOf(received));
    for (Object value : VALUES) assertEquals(value, received.getObjectProperty(nameOf(value)));
  }

  @Test
  void aTextMessageKeepsItsText() throws JMSException {
    assertEquals("héllo 🚚", roundTrip(TextMessage.class, session.createTextMessage("héllo 🚚")).getText());
  }

  @Test
  void absentValuesStayAbsent() throws JMSException {
    TextMessage sent = session.createTextMessage();
    TextMessage received = roundTrip(TextMessage.class, sent);
    assertNull(received.getText());
    assertNull(received.getStringProperty("unset"));
    assertNull(received.getJMSCorrelationID());
    assertNull(received.getJMSReplyTo());
    assertEquals(0, received.getJMSExpiration());
    assertEquals(Message.DEFAULT_PRIORITY, received.getJMSPriority());
  }

  @Test
  @NotForOpenMq("It refuses to set one")
  void aNullPropertyStaysNull() throws JMSException {
    assertNull(roundTrip(Message.class, textWith("unset", null, "text")).getStringProperty("unset"));
  }

  @Test
  void propertiesKeepTheEndsOfTheirRanges() throws JMSException {
    List<Object> extremes =
        List.of(Byte.MIN_VALUE, Short.MAX_VALUE, Integer.MIN_VALUE, Long.MAX_VALUE, Float.NaN, -0.0, "");
    Message sent = session.createMessage();
    for (Object value : extremes) sent.setObjectProperty(nameOf(value), value);
    Message received = roundTrip(Message.class, sent);
    for (Object value : extremes) assertEquals(value, received.getObjectProperty(nameOf(value)));
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 3_000_000})
  void aBytesMessageKeepsItsBytes(int size) throws JMSException {
    byte[] bytes = new byte[size];
    new Random(size).nextBytes(bytes);
    BytesMessage sent = session.createBytesMessage();
    sent.writeBytes(bytes);
    assertArrayEquals(bytes, roundTrip(BytesMessage.class, sent).getBody(byte[].class));
  }

  @Test
  void aMapMessageKeepsTheTypeOfEachValue() throws JMSException {
    MapMessage sent = session.createMapMessage();
    for (Object value : VALUES) sent.setObject(nameOf(value), value);
    MapMessage received = roundTrip(MapMessage.class, sent);
    for (Object value : VALUES) assertEquals(value, received.getObject(nameOf(value)));
  }

  @Test
  void aStreamMessageKeepsItsValuesInOrder() throws JMSException {
    StreamMessage sent = session.createStreamMessage();
    for (Object value : VALUES) sent.writeObject(value);
    StreamMessage received = roundTrip(StreamMessage.class, sent);
    for (Object value : VALUES) assertEquals(value, received.readObject());
  }

  @Test
  void anObjectMessageKeepsItsObject() throws JMSException {
    ObjectMessage sent = session.createObjectMessage(new ArrayList<>(VALUES));
    assertEquals(VALUES, roundTrip(ObjectMessage.class, sent).getObject());
  }

  private <T extends Message> T roundTrip(Class<T> type, T message) throws JMSException {
    session.createProducer(queue).send(message);
    return assertInstanceOf(type, next(session.createConsumer(queue)));
  }

  private static String nameOf(Object value) {
    return "a" + value.getClass().getSimpleName();
  }

  private static List<Object> headersOf(Message message) throws JMSException {
    return List.of(message.getJMSMessageID(), message.getJMSCorrelationID(), message.getJMSType(),
        message.getJMSDestination(), message.getJMSReplyTo(), message.getJMSDeliveryMode(), message.getJMSPriority(),
        message.getJMSTimestamp(), message.getJMSExpiration());
  }
}
