package waybill.interop.standard;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.QueueConnection;
import jakarta.jms.QueueRequestor;
import jakarta.jms.QueueSession;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.Topic;
import jakarta.jms.TopicConnection;
import jakarta.jms.TopicRequestor;
import jakarta.jms.TopicSession;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import waybill.interop.Inbox;
import waybill.interop.JmsTestBase;
import waybill.interop.Provider;

class TemporaryDestinationTest extends JmsTestBase {
  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aReplyFromAnotherConnectionReachesTheRequester(boolean onTopic) throws JMSException {
    serve(queue);
    Destination replies = onTopic ? session.createTemporaryTopic() : session.createTemporaryQueue();
    MessageConsumer consumer = session.createConsumer(replies);
    Message request = session.createTextMessage("ping");
    request.setJMSReplyTo(replies);
    session.createProducer(queue).send(request);
    Message reply = next(consumer);
    assertEquals("re: ping", textOf(reply));
    assertEquals(request.getJMSMessageID(), reply.getJMSCorrelationID());
    assertEquals(replies.getClass(), reply.getJMSDestination().getClass());
    assertEquals(nameOf(replies), nameOf(reply.getJMSDestination()));
  }

  @Test
  void aQueueRequestorGetsTheReplyToEachRequest() throws JMSException {
    serve(queue);
    QueueConnection own = closeLater(Provider.queueFactory().createQueueConnection());
    own.start();
    QueueSession requesting = own.createQueueSession(false, Session.AUTO_ACKNOWLEDGE);
    QueueRequestor requestor = new QueueRequestor(requesting, queue);
    for (String text : numbered(3)) {
      assertEquals("re: " + text, textOf(requestor.request(requesting.createTextMessage(text))));
    }
    requestor.close();
  }

  @Test
  void aTopicRequestorGetsItsReply() throws JMSException {
    serve(topic);
    TopicConnection own = closeLater(Provider.topicFactory().createTopicConnection());
    own.start();
    TopicSession requesting = own.createTopicSession(false, Session.AUTO_ACKNOWLEDGE);
    TopicRequestor requestor = new TopicRequestor(requesting, topic);
    assertEquals("re: ping", textOf(requestor.request(requesting.createTextMessage("ping"))));
    requestor.close();
  }

  @Test
  void aTemporaryQueueOutlivesItsSessionAndItsConsumers() throws JMSException {
    TemporaryQueue temporary;
    try (Session creator = autoSession(connection)) {
      temporary = creator.createTemporaryQueue();
      creator.createConsumer(temporary);
      put(creator, temporary, "a");
    }
    put(temporary, "b");
    assertHolds(temporary, "a", "b");
  }

  @Test
  void aTemporaryQueueTakesPartInTransactions() throws JMSException {
    TemporaryQueue temporary = session.createTemporaryQueue();
    Session transacted = connect().createSession(Session.SESSION_TRANSACTED);
    assertOnlyACommittedSendArrives(transacted, temporary);
  }

  @Test
  void onlyItsOwnConnectionConsumesFromIt() throws JMSException {
    Session stranger = autoSession(connect());
    for (Destination temporary : List.of(session.createTemporaryQueue(), session.createTemporaryTopic())) {
      assertThrows(JMSException.class, () -> stranger.createConsumer(temporary));
    }
  }

  @Test
  void aDeletedOneTakesNoMoreMessages() throws JMSException {
    TemporaryQueue temporary = session.createTemporaryQueue();
    Destination replyTo = asAReplierSeesIt(temporary);
    temporary.delete();
    Session replier = autoSession(connect());
    assertThrows(InvalidDestinationException.class, () -> put(replier, replyTo, "late"));
  }

  @Test
  void itEndsWithItsConnection() throws JMSException {
    List<Destination> ended = new ArrayList<>();
    try (Connection requester = connect()) {
      ended.add(asAReplierSeesIt(autoSession(requester).createTemporaryQueue()));
      ended.add(asAReplierSeesIt(autoSession(requester).createTemporaryTopic()));
    }
    MessageProducer anonymous = session.createProducer(null);
    for (Destination replyTo : ended) {
      assertThrows(InvalidDestinationException.class, () -> anonymous.send(replyTo, session.createMessage()));
    }
  }

  private static String nameOf(Destination destination) throws JMSException {
    return destination instanceof Queue named ? named.getQueueName() : ((Topic) destination).getTopicName();
  }

  /** A copy that has crossed the broker, so that the client cannot know by itself when the original has gone. */
  private Destination asAReplierSeesIt(Destination temporary) throws JMSException {
    Message request = session.createMessage();
    request.setJMSReplyTo(temporary);
    session.createProducer(queue).send(request);
    try (Connection replier = connect()) {
      return next(autoSession(replier).createConsumer(queue)).getJMSReplyTo();
    }
  }

  private void serve(Destination requests) throws JMSException {
    Session server = autoSession(connect());
    MessageProducer replier = server.createProducer(null);
    server.createConsumer(requests).setMessageListener(new Inbox<Message>().listener(request -> {
      Message reply = server.createTextMessage("re: " + textOf(request));
      reply.setJMSCorrelationID(request.getJMSMessageID());
      replier.send(request.getJMSReplyTo(), reply);
      return reply;
    }));
  }
}
