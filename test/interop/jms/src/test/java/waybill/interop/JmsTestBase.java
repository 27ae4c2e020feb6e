package waybill.interop;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;

/** Gives each test a connection, a session and a queue of its own. */
abstract class JmsTestBase {
  Connection connection;
  Session session;
  Queue queue;

  @BeforeEach
  void connect() throws JMSException {
    connection = Broker.connect();
    session = connection.createSession(Session.AUTO_ACKNOWLEDGE);
    queue = session.createQueue(newName());
  }

  @AfterEach
  void disconnect() throws JMSException {
    connection.close();
  }

  static String newName() {
    return "jms-" + UUID.randomUUID();
  }

  void put(String... texts) throws JMSException {
    try (MessageProducer producer = session.createProducer(queue)) {
      for (String text : texts) producer.send(session.createTextMessage(text));
    }
  }

  /** The texts that a consumer can have without waiting. */
  static List<String> drain(MessageConsumer consumer) throws JMSException {
    List<String> texts = new ArrayList<>();
    for (Message message; (message = consumer.receiveNoWait()) != null; ) texts.add(message.getBody(String.class));
    return texts;
  }

  List<String> drainQueue() throws JMSException {
    try (MessageConsumer consumer = session.createConsumer(queue)) {
      return drain(consumer);
    }
  }
}
