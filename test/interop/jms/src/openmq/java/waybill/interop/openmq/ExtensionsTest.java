package waybill.interop.openmq;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.sun.messaging.jms.notification.ConsumerEvent;
import jakarta.jms.CompletionListener;
import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.DeliveryMode;
import jakarta.jms.InvalidClientIDException;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.ResourceAllocationException;
import jakarta.jms.ServerSession;
import jakarta.jms.Session;
import java.util.Hashtable;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import waybill.interop.Inbox;
import waybill.interop.JmsTestBase;
import waybill.interop.Ports;
import waybill.interop.Provider;

class ExtensionsTest extends JmsTestBase {
  @Test
  void aSessionThatDoesNotAcknowledgeConsumesWhatItIsSent() throws JMSException {
    put("a", "b");
    try (Session careless = connection.createSession(com.sun.messaging.jms.Session.NO_ACKNOWLEDGE)) {
      assertReceives(careless.createConsumer(queue), "a", "b");
    }
    assertEquals(List.of(), browse(queue, null));
  }

  @Test
  void compressedBodiesArriveAsSent() throws JMSException {
    String text = "héllo ".repeat(10_000);
    MapMessage map = session.createMapMessage();
    map.setString("text", text);
    map.setInt("n", 1);
    map.setBooleanProperty("JMS_SUN_COMPRESS", true);
    putWith("JMS_SUN_COMPRESS", true, queue, text);
    session.createProducer(queue).send(map);
    MessageConsumer consumer = session.createConsumer(queue);
    assertEquals(text, textOf(next(consumer)));
    assertEquals(text, ((MapMessage) next(consumer)).getString("text"));
  }

  @Test
  void aLargeMapArrivesAndCanBeBrowsed() throws JMSException {
    MapMessage map = session.createMapMessage();
    for (int n = 0; n < 30_000; n++) map.setInt("key " + n, n % 200);
    session.createProducer(queue).send(map);
    assertEquals(199, ((MapMessage) session.createBrowser(queue).getEnumeration().nextElement()).getInt("key 29999"));
    assertEquals(map.getBody(Map.class), next(session.createConsumer(queue)).getBody(Map.class));
  }

  @Test
  void smallFlowLimitsLoseAndReorderNothing() throws JMSException {
    Session limited = autoSession(connect(Provider.openMqFactory("imqConnectionFlowCount=3",
        "imqConnectionFlowLimitEnabled=true", "imqConnectionFlowLimit=5", "imqConsumerFlowLimit=7")));
    MessageProducer producer = limited.createProducer(queue);
    producer.setDeliveryMode(DeliveryMode.NON_PERSISTENT);
    for (String text : numbered(200)) producer.send(limited.createTextMessage(text));
    assertReceives(limited.createConsumer(queue), numbered(200));
  }

  @Test
  void connectionsWithASharedClientIdShareADurableSubscription() throws JMSException {
    ConnectionFactory sharing = Provider.openMqFactory("imqEnableSharedClientID=true", "imqConsumerFlowLimit=1");
    String clientId = newName();
    MessageConsumer one = autoSession(connect(sharing, clientId)).createDurableConsumer(topic, "news");
    MessageConsumer other = autoSession(connect(sharing, clientId)).createDurableConsumer(topic, "news");
    assertThrows(InvalidClientIDException.class, () -> connectAs(clientId));
    put(topic, "a", "b");
    assertEquals(List.of("a", "b"), List.of(textOf(next(one)), textOf(next(other))).stream().sorted().toList());
  }

  @Test
  void aDurableConsumerComesBackWhileItsSessionHoldsAMessage() throws JMSException {
    Session client = connectAs(newName()).createSession(Session.CLIENT_ACKNOWLEDGE);
    try (MessageConsumer first = client.createDurableConsumer(topic, "news")) {
      put(topic, "a", "b");
      next(first);
    }
    try (MessageConsumer second = client.createDurableConsumer(topic, "news")) {
      Message received = next(second);
      assertDelivery("b", 1, received);
      received.acknowledge();
    }
    assertReceives(client.createDurableConsumer(topic, "news"));
  }

  @ParameterizedTest
  @CsvSource({"eu>, eu eu.oil eu.oil.brent", "*>, eu.oil eu.oil.brent us.oil", "**.oil, eu.oil us.oil",
      "eu.**, eu.oil eu.oil.brent", "**.brent, eu.oil.brent"})
  void itsOwnWildcardsMatchAsTheyDoOnItsOwnBroker(String pattern, String matches) throws JMSException {
    String root = topic.getTopicName() + ".";
    MessageConsumer subscriber = session.createConsumer(session.createTopic(root + pattern));
    for (String name : List.of("eu", "europe", "eu.oil", "eu.oil.brent", "us.oil")) put(session.createTopic(root + name), name);
    assertReceives(subscriber, matches.split(" "));
  }

  @Test
  void aSendToAWildcardReachesEachTopicThatMatches() throws JMSException {
    String root = topic.getTopicName() + ".";
    MessageConsumer oil = session.createConsumer(session.createTopic(root + "eu.oil"));
    MessageConsumer tin = session.createConsumer(session.createTopic(root + "eu.tin"));
    put(session.createTopic(root + "*.oil"), "oil");
    put(session.createTopic(root + "eu>"), "all");
    assertReceives(oil, "oil", "all");
    assertReceives(tin, "all");
  }

  @Test
  void aConsumerEventListenerHearsConsumersComeAndGo() throws Exception {
    Inbox<String> events = new Inbox<>();
    ((com.sun.messaging.jms.Connection) connection).setConsumerEventListener((com.sun.messaging.Destination) queue,
        event -> events.add(event.getEventCode()));
    assertEquals(ConsumerEvent.CONSUMER_NOT_READY, events.take());
    try (MessageConsumer consumer = session.createConsumer(queue)) {
      assertEquals(ConsumerEvent.CONSUMER_READY, events.take());
    }
    assertEquals(ConsumerEvent.CONSUMER_NOT_READY, events.take());
  }

  @Test
  void aRefusedSendFailsItsCommitUntilTheRollback() throws JMSException {
    Queue small = newQueue("reject-newest");
    put("order");
    Session transacted = connection.createSession(Session.SESSION_TRANSACTED);
    MessageConsumer orders = transacted.createConsumer(queue);
    next(orders);
    assertThrows(ResourceAllocationException.class, () -> put(transacted, small, "a", "b", "c", "one too many"));
    assertThrows(JMSException.class, transacted::commit);
    assertThrows(JMSException.class, transacted::commit);
    transacted.rollback();
    assertDelivery("order", 2, next(orders));
    put(transacted, small, "a");
    transacted.commit();
    assertHolds(small, "a");
  }

  @Test
  void aRefusedAsynchronousSendReportsItsException() throws Exception {
    Inbox<Object> outcomes = new Inbox<>();
    CompletionListener listener = new CompletionListener() {
      @Override
      public void onCompletion(Message message) {
        outcomes.add("taken");
      }

      @Override
      public void onException(Message message, Exception exception) {
        outcomes.add(exception);
      }
    };
    MessageProducer producer = session.createProducer(newQueue("small-messages"));
    for (int size : new int[] {5000, 1}) producer.send(session.createTextMessage("x".repeat(size)), listener);
    assertInstanceOf(JMSException.class, outcomes.take());
    assertEquals("taken", outcomes.take());
  }

  @Test
  void aConnectionConsumerFeedsAServerSession() throws Exception {
    Inbox<String> heard = new Inbox<>();
    try (Connection server = connect()) {
      Session worker = autoSession(server);
      worker.setMessageListener(heard.listener(JmsTestBase::textOf));
      ServerSession only = new ServerSession() {
        @Override
        public Session getSession() {
          return worker;
        }

        @Override
        public void start() {
          worker.run();
        }
      };
      server.createConnectionConsumer(queue, null, () -> only, 1);
      put("a", "b");
      assertEquals(List.of("a", "b"), heard.take(2));
    }
    assertHolds(queue);
  }

  @Test
  void aMessageThatAListenerKeepsRefusingDies() throws Exception {
    Message sent = session.createTextMessage("poison");
    session.createProducer(queue).send(sent);
    Session listening = autoSession(connect(Provider.openMqFactory("imqOnMessageExceptionRedeliveryAttempts=2",
        "imqOnMessageExceptionRedeliveryIntervals=0")));
    listening.createConsumer(queue).setMessageListener(message -> {
      throw new IllegalStateException("never");
    });
    String selector = "JMSMessageID = '" + sent.getJMSMessageID() + "'";
    Message dead = next(session.createConsumer(session.createQueue("mq.sys.dmq"), selector));
    assertEquals("UNDELIVERABLE", dead.getStringProperty("JMS_SUN_DMQ_UNDELIVERED_REASON"));
  }

  @Test
  void theMetricsTopicsHaveTheTypesThatMonitorsCastTo() throws JMSException {
    put("waiting");
    MapMessage figures = metrics("destination.queue." + queue.getQueueName());
    assertEquals(1L, figures.getObject("numMsgs"));
    assertEquals(Ports.in("PORTMAPPER_PORT"), figures.getObjectProperty("brokerPort"));
    String address = "mq://" + figures.getStringProperty("brokerHost") + ":" + Ports.in("PORTMAPPER_PORT") + "/";
    assertEquals(address, figures.getStringProperty("brokerAddress"));
    Hashtable<?, ?> listed = assertInstanceOf(Hashtable.class,
        metrics("destination_list").getObject("mq.metrics.destination.queue." + queue.getQueueName()));
    assertEquals(queue.getQueueName(), listed.get("name"));
    assertEquals(false, listed.get("isTemporary"));
  }

  private MapMessage metrics(String name) throws JMSException {
    return (MapMessage) next(session.createConsumer(session.createTopic("mq.metrics." + name)));
  }
}
