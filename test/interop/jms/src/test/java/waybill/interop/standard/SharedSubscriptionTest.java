package waybill.interop.standard;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import waybill.interop.JmsTestBase;
import waybill.interop.Provider;

class SharedSubscriptionTest extends JmsTestBase {
  private final String name = newName();

  @ParameterizedTest(name = "durable {0}, with a client id {1}")
  @CsvSource({"false, false", "false, true", "true, false", "true, true"})
  void consumersDivideTheMessages(boolean durable, boolean withClientId) throws JMSException {
    Connection first = connect(Provider.factoryWithPrefetch(0), withClientId ? newName() : null);
    Connection second = withClientId ? first : connect(Provider.factoryWithPrefetch(0));
    MessageConsumer one = join(autoSession(first), durable);
    MessageConsumer other = join(autoSession(second), durable);
    put(topic, "a", "b", "c");
    assertEquals("a", textOf(next(one)));
    assertEquals("b", textOf(next(other)));
    other.close();
    assertReceives(one, "c");
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void whatALeavingConsumerHeldGoesToTheOneThatStays(boolean durable) throws JMSException {
    MessageConsumer staying;
    try (Session leaving = connection.createSession(Session.CLIENT_ACKNOWLEDGE)) {
      MessageConsumer consumer = join(leaving, durable);
      put(topic, "seen", "only prefetched");
      next(consumer);
      staying = join(sessionWithoutPrefetch(Session.AUTO_ACKNOWLEDGE), durable);
    }
    Message first = next(staying);
    Message second = next(staying);
    // A client may give back what it has only prefetched before it gives back the rest.
    boolean isInOrder = textOf(first).equals("seen");
    assertDelivery("seen", 2, isInOrder ? first : second);
    assertDelivery("only prefetched", 1, isInOrder ? second : first);
  }

  @Test
  void aNonDurableOneEndsWithItsLastConsumer() throws JMSException {
    MessageConsumer last = session.createSharedConsumer(topic, name);
    put(topic, "unread");
    last.close();
    put(topic, "between");
    MessageConsumer later = session.createSharedConsumer(topic, name);
    put(topic, "after");
    assertReceives(later, "after");
  }

  @Test
  void joiningWithAnotherTopicOrSelectorIsRefused() throws JMSException {
    MessageConsumer member = session.createSharedConsumer(topic, name, "n = 1");
    Session stranger = autoSession(connect());
    assertThrows(JMSException.class, () -> stranger.createSharedConsumer(topic, name, "n = 2"));
    assertThrows(JMSException.class, () -> stranger.createSharedConsumer(newTopic("plain"), name, "n = 1"));
    putWith("n", 2, topic, "two");
    putWith("n", 1, topic, "one");
    assertReceives(member, "one");
  }

  @Test
  void nameClientIdAndDurabilityEachSetASubscriptionApart() throws JMSException {
    List<MessageConsumer> subscribers = List.of(join(session, false), join(session, true),
        session.createSharedConsumer(topic, newName()), join(autoSession(connectAs(newName())), false));
    put(topic, "for each");
    for (MessageConsumer subscriber : subscribers) assertReceives(subscriber, "for each");
  }

  private MessageConsumer join(Session member, boolean durable) throws JMSException {
    return durable ? member.createSharedDurableConsumer(topic, name) : member.createSharedConsumer(topic, name);
  }
}
