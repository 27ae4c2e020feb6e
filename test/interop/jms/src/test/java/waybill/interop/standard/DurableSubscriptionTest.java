package waybill.interop.standard;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.Connection;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import waybill.interop.JmsTestBase;

class DurableSubscriptionTest extends JmsTestBase {
  private final String name = newName();

  @ParameterizedTest
  @EnumSource
  void keepsWhatItSelectsWhileItsConnectionIsAway(DurableKind kind) throws JMSException {
    String clientId = kind.newClientId();
    try (Connection first = connectAs(clientId)) {
      MessageConsumer subscriber = kind.subscribe(autoSession(first), topic, name, "wanted");
      putWith("wanted", true, topic, "read", "unread");
      assertEquals("read", textOf(next(subscriber)));
    }
    putWith("wanted", false, topic, "unwanted");
    putWith("wanted", true, topic, "while away");
    assertReceives(kind.subscribe(autoSession(connectAs(clientId)), topic, name, "wanted"), "unread", "while away");
  }

  @ParameterizedTest
  @EnumSource
  void redeliversWhatWasNotAcknowledged(DurableKind kind) throws JMSException {
    Connection owner = connectAs(kind.newClientId());
    try (Session client = owner.createSession(Session.CLIENT_ACKNOWLEDGE)) {
      MessageConsumer subscriber = kind.subscribe(client, topic, name, null);
      put(topic, "seen");
      next(subscriber);
    }
    assertDelivery("seen", 2, next(kind.subscribe(autoSession(owner), topic, name, null)));
  }

  @ParameterizedTest
  @EnumSource
  void unsubscribeDropsTheSubscriptionWithItsBacklog(DurableKind kind) throws JMSException {
    Session owner = ownerOfBacklog(kind);
    owner.unsubscribe(name);
    assertThrows(InvalidDestinationException.class, () -> owner.unsubscribe(name));
    put(topic, "after");
    assertReceives(kind.subscribe(owner, topic, name, null));
  }

  @ParameterizedTest
  @EnumSource
  void unsubscribeRefusesAnUnknownName(DurableKind kind) throws JMSException {
    Session owner = autoSession(connectAs(kind.newClientId()));
    assertThrows(InvalidDestinationException.class, () -> owner.unsubscribe(name));
  }

  @ParameterizedTest
  @EnumSource
  void unsubscribeIsRefusedWhileThereIsAConsumer(DurableKind kind) throws JMSException {
    Session owner = ownerOfBacklog(kind);
    MessageConsumer subscriber = kind.subscribe(owner, topic, name, null);
    // Without a client id the name is everybody's, so only the broker can know that it is in use.
    Session remover = kind == DurableKind.SHARED_WITHOUT_CLIENT_ID ? session : owner;
    assertThrows(JMSException.class, () -> remover.unsubscribe(name));
    put(topic, "after");
    assertReceives(subscriber, "backlog", "after");
  }

  @ParameterizedTest
  @EnumSource
  void anotherSelectorReplacesAnIdleSubscription(DurableKind kind) throws JMSException {
    MessageConsumer replaced = kind.subscribe(ownerOfBacklog(kind), topic, name, "unwanted IS NULL");
    putWith("unwanted", true, topic, "unwanted");
    put(topic, "wanted");
    assertReceives(replaced, "wanted");
  }

  @ParameterizedTest
  @EnumSource
  void anotherTopicReplacesAnIdleSubscription(DurableKind kind) throws JMSException {
    Topic other = newTopic("plain");
    MessageConsumer replaced = kind.subscribe(ownerOfBacklog(kind), other, name, null);
    put(topic, "old topic");
    put(other, "new topic");
    assertReceives(replaced, "new topic");
  }

  @ParameterizedTest
  @EnumSource
  void aSubscriptionInUseIsNotReplaced(DurableKind kind) throws JMSException {
    Session owner = ownerOfBacklog(kind);
    MessageConsumer subscriber = kind.subscribe(owner, topic, name, null);
    assertThrows(JMSException.class, () -> kind.subscribe(owner, newTopic("plain"), name, null));
    assertThrows(JMSException.class, () -> kind.subscribe(owner, topic, name, "n = 1"));
    assertReceives(subscriber, "backlog");
  }

  @Test
  void anUnsharedSubscriptionHasOneConsumer() throws JMSException {
    Session owner = ownerOfBacklog(DurableKind.UNSHARED);
    MessageConsumer only = owner.createDurableConsumer(topic, name);
    assertThrows(JMSException.class, () -> owner.createDurableConsumer(topic, name));
    assertThrows(JMSException.class, () -> owner.createSharedDurableConsumer(topic, name));
    assertReceives(only, "backlog");
  }

  @ParameterizedTest
  @CsvSource({"UNSHARED, SHARED", "SHARED, UNSHARED"})
  void aNameIsEitherSharedOrUnshared(DurableKind made, DurableKind asked) throws JMSException {
    Session owner = ownerOfBacklog(made);
    assertThrows(JMSException.class, () -> asked.subscribe(owner, topic, name, null));
    assertReceives(made.subscribe(owner, topic, name, null), "backlog");
  }

  @Test
  void oneNameIsASeparateSubscriptionForEachClientIdAndForNone() throws JMSException {
    List<MessageConsumer> subscribers = new ArrayList<>();
    for (DurableKind kind : DurableKind.values()) {
      subscribers.add(kind.subscribe(autoSession(connectAs(kind.newClientId())), topic, name, null));
    }
    put(topic, "for each");
    for (MessageConsumer subscriber : subscribers) assertReceives(subscriber, "for each");
  }

  @Test
  void noLocalLeavesOutLaterConnectionsWithTheSameClientId() throws JMSException {
    String clientId = newName();
    try (Connection first = connectAs(clientId)) {
      autoSession(first).createDurableConsumer(topic, name, null, true);
    }
    Session owner = autoSession(connectAs(clientId));
    put(owner, topic, "own");
    put(topic, "foreign");
    assertReceives(owner.createDurableConsumer(topic, name, null, true), "foreign");
  }

  @Test
  void changingNoLocalReplacesTheSubscription() throws JMSException {
    assertReceives(ownerOfBacklog(DurableKind.UNSHARED).createDurableConsumer(topic, name, null, true));
  }

  /** A session whose subscription has no consumer, and holds the message "backlog". */
  private Session ownerOfBacklog(DurableKind kind) throws JMSException {
    Session owner = autoSession(connectAs(kind.newClientId()));
    kind.subscribe(owner, topic, name, null).close();
    put(topic, "backlog");
    return owner;
  }
}
