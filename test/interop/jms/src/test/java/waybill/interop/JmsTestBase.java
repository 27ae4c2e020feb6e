package waybill.interop;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;

import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.QueueBrowser;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Enumeration;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import waybill.interop.BrokerControl.Ending;

/** Gives each test a connection, a session, a queue and a topic of its own, and closes what the test opens. */
public abstract class JmsTestBase {
  protected static final long TIMEOUT_MS = 20_000;
  protected static final long HOUR_MS = 3_600_000;
  private static final ExecutorService CLOSER = Executors.newCachedThreadPool();

  protected Connection connection;
  protected Session session;
  protected Queue queue;
  protected Topic topic;

  private final List<AutoCloseable> opened = new ArrayList<>();
  private int openedBeforeRestart;

  @BeforeEach
  protected final void open() throws JMSException {
    openSession();
    queue = newQueue("plain");
    topic = newTopic("plain");
  }

  @AfterEach
  protected final void closeAll() throws Exception {
    while (opened.size() > openedBeforeRestart) opened.remove(opened.size() - 1).close();
    // Open MQ's client takes three seconds to close a connection that has been broken.
    for (AutoCloseable broken : opened) CLOSER.submit(() -> {
      broken.close();
      return null;
    });
  }

  private void openSession() throws JMSException {
    connection = connect();
    session = autoSession(connection);
  }

  /** Replaces the test's connection and session, which end with the old broker. */
  protected void restartBroker(Ending ending) throws IOException, JMSException {
    BrokerControl.restart(ending);
    openedBeforeRestart = opened.size();
    openSession();
  }

  protected <T extends AutoCloseable> T closeLater(T resource) {
    opened.add(resource);
    return resource;
  }

  protected Connection connect() throws JMSException {
    return connect(Provider.factory());
  }

  protected Connection connect(ConnectionFactory factory) throws JMSException {
    return connect(factory, null);
  }

  protected Connection connectAs(String clientId) throws JMSException {
    return connect(Provider.factory(), clientId);
  }

  protected Connection connect(ConnectionFactory factory, String clientId) throws JMSException {
    Connection created = closeLater(factory.createConnection());
    if (clientId != null) created.setClientID(clientId);
    created.start();
    return created;
  }

  /** A session on a new connection, whose consumers hold no message that the test has not asked for. */
  protected Session sessionWithoutPrefetch(int mode) throws JMSException {
    return connect(Provider.factoryWithPrefetch(0)).createSession(mode);
  }

  protected static Session autoSession(Connection connection) throws JMSException {
    return connection.createSession(Session.AUTO_ACKNOWLEDGE);
  }

  protected static String newName() {
    return UUID.randomUUID().toString().replace("-", "");
  }

  /** The family picks the destination's settings in jms/waybill.yaml. */
  protected Queue newQueue(String family) throws JMSException {
    return session.createQueue(Provider.spell(family + "." + newName()));
  }

  protected Topic newTopic(String family) throws JMSException {
    return session.createTopic(Provider.spell(family + "." + newName()));
  }

  protected static String[] numbered(int count) {
    return IntStream.range(0, count).mapToObj(String::valueOf).toArray(String[]::new);
  }

  protected void put(String... texts) throws JMSException {
    put(queue, texts);
  }

  protected void put(Destination destination, String... texts) throws JMSException {
    put(session, destination, texts);
  }

  protected static void put(Session sender, Destination destination, String... texts) throws JMSException {
    try (MessageProducer producer = sender.createProducer(destination)) {
      for (String text : texts) producer.send(sender.createTextMessage(text));
    }
  }

  /** Sends each text with this one property. */
  protected void putWith(String property, Object value, Destination destination, String... texts) throws JMSException {
    try (MessageProducer producer = session.createProducer(destination)) {
      for (String text : texts) producer.send(textWith(property, value, text));
    }
  }

  protected Message textWith(String property, Object value, String text) throws JMSException {
    Message message = session.createTextMessage(text);
    message.setObjectProperty(property, value);
    return message;
  }

  protected void putAtPriority(int priority, String text) throws JMSException {
    try (MessageProducer producer = session.createProducer(queue)) {
      producer.send(session.createTextMessage(text), DeliveryMode.PERSISTENT, priority, Message.DEFAULT_TIME_TO_LIVE);
    }
  }

  /** Returns once the broker's own clock has passed the message's expiry, as a delayed message then shows. */
  protected void putExpired(Destination destination, String text) throws JMSException {
    session.createProducer(destination).send(session.createTextMessage(text), DeliveryMode.PERSISTENT, 4, 50);
    Queue alarms = newQueue("plain");
    MessageProducer alarm = session.createProducer(alarms);
    alarm.setDeliveryDelay(100);
    alarm.send(session.createMessage());
    next(session.createConsumer(alarms));
  }

  /** The next message, which must come. */
  protected static Message next(MessageConsumer consumer) throws JMSException {
    Message message = consumer.receive(TIMEOUT_MS);
    assertNotNull(message, "No message came");
    return message;
  }

  protected static String textOf(Message message) throws JMSException {
    return message.getBody(String.class);
  }

  /** The texts that a consumer can have without waiting. */
  protected static List<String> drain(MessageConsumer consumer) throws JMSException {
    List<String> texts = new ArrayList<>();
    for (Message message; (message = Provider.poll(consumer)) != null; ) texts.add(textOf(message));
    return texts;
  }

  protected List<String> browse(Queue browsed, String selector) throws JMSException {
    try (QueueBrowser browser = session.createBrowser(browsed, selector)) {
      List<String> texts = new ArrayList<>();
      Enumeration<?> messages = browser.getEnumeration();
      while (messages.hasMoreElements()) texts.add(textOf((Message) messages.nextElement()));
      return texts;
    }
  }

  /** The consumer gets these texts, and then has no more. */
  protected static void assertReceives(MessageConsumer consumer, String... texts) throws JMSException {
    for (String text : texts) assertEquals(text, textOf(next(consumer)));
    assertEquals(List.of(), drain(consumer));
  }

  /** Empties the queue, which must hold exactly these texts. */
  protected void assertHolds(Queue holder, String... texts) throws JMSException {
    try (MessageConsumer consumer = session.createConsumer(holder)) {
      assertReceives(consumer, texts);
    }
  }

  protected void assertOnlyACommittedSendArrives(Session transacted, Queue target) throws JMSException {
    put(transacted, target, "dropped");
    transacted.rollback();
    put(transacted, target, "kept");
    transacted.commit();
    assertHolds(target, "kept");
  }

  protected static void assertDelivery(String text, int count, Message message) throws JMSException {
    assertEquals(text, textOf(message));
    assertEquals(count, message.getIntProperty("JMSXDeliveryCount"), text);
    assertEquals(count > 1, message.getJMSRedelivered(), text);
  }
}
