package waybill.interop.standard;

import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.DeliveryMode;
import jakarta.jms.InvalidSelectorException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import waybill.interop.JmsTestBase;

class SelectorTest extends JmsTestBase {
  private static final Map<String, Object> PROPERTIES = Map.ofEntries(
      Map.entry("colour", "red"), Map.entry("quoted", "it's"), Map.entry("rate", "5%_off"), Map.entry("digits", "7"),
      Map.entry("urgent", true), Map.entry("aByte", (byte) -1), Map.entry("aShort", (short) 300),
      Map.entry("weight", 7), Map.entry("aFloat", 0.5f), Map.entry("price", 2.25),
      // One more than a double can hold exactly.
      Map.entry("serial", 9_007_199_254_740_993L), Map.entry("largest", Long.MAX_VALUE),
      Map.entry("JMSXGroupID", "north"), Map.entry("JMSXGroupSeq", 3));

  @ParameterizedTest
  @ValueSource(strings = {
    "colour = 'red' AND weight > 5", "colour <> 'blue'", "quoted = 'it''s'", "urgent", "urgent = TRUE",
    "aByte = -1 AND aShort = 300", "aFloat = 0.5 AND price = 2.25", "weight = 7.0", "price < 1E1",
    "weight * 2 + 1 = 15", "-weight < 0", "weight / 2.0 = 3.5", "weight between 7 and 8",
    "weight NOT BETWEEN 1 AND 6", "colour IN ('red', 'green')", "colour NOT IN ('blue')", "colour LIKE 'r_d'",
    "colour NOT LIKE 'b%'", "rate LIKE '5!%!_%' ESCAPE '!'", "missing IS NULL", "colour IS NOT NULL",
    "missing = 1 OR urgent", "NOT (missing = 1 AND weight = 0)", "weight = 7 OR weight = 0 AND colour = 'blue'",
    "serial = 9007199254740993", "serial > 9007199254740992", "serial - 1 = 9007199254740992",
    "largest = 9223372036854775807", "JMSPriority = 6", "JMSDeliveryMode = 'PERSISTENT'", "JMSType = 'invoice'",
    "JMSCorrelationID = 'order-7'", "JMSMessageID LIKE 'ID:%'", "JMSTimestamp > 0",
    "JMSXGroupID = 'north' AND JMSXGroupSeq = 3"})
  void selects(String selector) throws JMSException {
    sendSample();
    assertReceives(session.createConsumer(queue, selector), "sample");
  }

  @ParameterizedTest
  @ValueSource(strings = {
    "colour = 'RED'", "Colour = 'red'", "NOT urgent", "digits = 7", "weight = '7'", "weight BETWEEN 8 AND 9",
    "colour IN ('blue')", "colour LIKE 'r.d'", "colour LIKE 're'", "colour IS NULL", "missing = 1", "missing <> 1",
    "NOT (missing = 1)", "missing NOT IN ('a')", "missing NOT LIKE 'a'", "missing + 1 > 0",
    "serial = 9007199254740992", "largest = 9223372036854775806", "JMSPriority > 6",
    "JMSDeliveryMode = 'NON_PERSISTENT'", "JMSCorrelationID IS NULL"})
  void passesOver(String selector) throws JMSException {
    sendSample();
    assertReceives(session.createConsumer(queue, selector));
    assertHolds(queue, "sample");
  }

  @Test
  void anEmptySelectorSelectsEverything() throws JMSException {
    put("any");
    assertReceives(session.createConsumer(queue, ""), "any");
  }

  @Test
  void aMalformedSelectorIsRefused() {
    assertThrows(InvalidSelectorException.class, () -> session.createConsumer(queue, "colour = = 'red'"));
  }

  @Test
  void aMessageIsFoundByTheIdAndTimestampThatItsSenderSaw() throws JMSException {
    put("before");
    Message wanted = sendSample();
    put("after");
    String selector = "JMSMessageID = '%s' AND JMSTimestamp = %d"
        .formatted(wanted.getJMSMessageID(), wanted.getJMSTimestamp());
    assertReceives(session.createConsumer(queue, selector), "sample");
    assertHolds(queue, "before", "after");
  }

  @Test
  void aReplyIsFoundByTheMessageIdOfItsRequest() throws JMSException {
    String requestId = sendSample().getJMSMessageID();
    Message reply = session.createTextMessage("reply");
    reply.setJMSCorrelationID(requestId);
    session.createProducer(queue).send(reply);
    assertReceives(session.createConsumer(queue, "JMSCorrelationID = '" + requestId + "'"), "reply");
  }

  @Test
  void waitingConsumersDivideAQueueByTheirSelectors() throws JMSException {
    MessageConsumer even = session.createConsumer(queue, "n IN ('0', '2')");
    MessageConsumer odd = session.createConsumer(queue, "n IN ('1', '3')");
    for (String n : numbered(5)) putWith("n", n, queue, n);
    assertReceives(odd, "1", "3");
    assertReceives(even, "0", "2");
    assertHolds(queue, "4");
  }

  @Test
  void eachSubscriberGetsWhatItsSelectorMatches() throws JMSException {
    MessageConsumer small = session.createConsumer(topic, "n <= 1");
    MessageConsumer large = session.createConsumer(topic, "n >= 1");
    for (int n = 0; n < 3; n++) putWith("n", n, topic, String.valueOf(n));
    assertReceives(small, "0", "1");
    assertReceives(large, "1", "2");
  }

  private Message sendSample() throws JMSException {
    Message message = session.createTextMessage("sample");
    message.setJMSType("invoice");
    message.setJMSCorrelationID("order-7");
    for (var property : PROPERTIES.entrySet()) message.setObjectProperty(property.getKey(), property.getValue());
    session.createProducer(queue).send(message, DeliveryMode.PERSISTENT, 6, Message.DEFAULT_TIME_TO_LIVE);
    return message;
  }
}
