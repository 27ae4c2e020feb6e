package waybill.interop.features;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.InvalidClientIDException;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import waybill.interop.JmsTestBase;
import waybill.interop.NotForOpenMq;
import waybill.interop.Provider;

@NotForOpenMq("It names no host, by which these profiles are chosen")
class ProfileTest extends JmsTestBase {
  private final String clientId = newName();

  @Test
  void unrestrictedConnectionsShareAClientIdButNotTheirPlainSubscriptions() throws JMSException {
    MessageConsumer one = sessionOf("unrestricted").createConsumer(topic);
    MessageConsumer other = sessionOf("unrestricted").createConsumer(topic);
    put(topic, "for each");
    assertReceives(one, "for each");
    assertReceives(other, "for each");
  }

  @Test
  void anExclusiveDurableSubscriptionServesOneConnectionAtATime() throws JMSException {
    MessageConsumer first = sessionOf("unrestricted").createDurableConsumer(topic, "news");
    Session second = sessionOf("unrestricted");
    assertThrows(JMSException.class, () -> second.createDurableConsumer(topic, "news"));
    assertThrows(JMSException.class, () -> second.unsubscribe("news"));
    put(topic, "handed over");
    first.close();
    assertReceives(second.createDurableConsumer(topic, "news"), "handed over");
  }

  @Test
  void restrictedAndUnrestrictedConnectionsHaveSeparateSubscriptions() throws JMSException {
    MessageConsumer restricted = autoSession(connectAs(clientId)).createDurableConsumer(topic, "news");
    MessageConsumer unrestricted = sessionOf("unrestricted").createDurableConsumer(topic, "news");
    put(topic, "for each");
    assertReceives(restricted, "for each");
    assertReceives(unrestricted, "for each");
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void sharableSubscribersDivideTheMessages(boolean durable) throws JMSException {
    List<MessageConsumer> members = new ArrayList<>();
    for (Session member : List.of(sessionOf("sharable"), sessionOf("sharable"))) {
      members.add(durable ? member.createDurableConsumer(topic, "news") : member.createConsumer(topic));
    }
    put(topic, numbered(10));
    List<String> received = new ArrayList<>();
    for (MessageConsumer member : members) received.addAll(drain(member));
    Collections.sort(received);
    assertEquals(List.of(numbered(10)), received);
  }

  @Test
  void sharableSubscribersWithDifferentSelectorsStayApart() throws JMSException {
    MessageConsumer one = sessionOf("sharable").createConsumer(topic, "n > 0");
    MessageConsumer other = sessionOf("sharable").createConsumer(topic, "n > 1");
    putWith("n", 2, topic, "for each");
    assertReceives(one, "for each");
    assertReceives(other, "for each");
  }

  @Test
  void aHostThatNoProfileListsIsRestricted() throws JMSException {
    sessionOf("unlisted");
    assertThrows(InvalidClientIDException.class, () -> sessionOf("unlisted"));
  }

  private Session sessionOf(String profile) throws JMSException {
    return autoSession(connect(Provider.factoryWithProfile(profile), clientId));
  }
}
