package waybill.interop.features;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Topic;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import waybill.interop.BrokerControl.Ending;
import waybill.interop.JmsTestBase;
import waybill.interop.NotForOpenMq;

class WildcardTest extends JmsTestBase {
  @ParameterizedTest
  @CsvSource({"*, eu us", "*.oil, eu.oil us.oil", "eu.>, eu.oil eu.oil.brent", "*.*.>, eu.oil.brent"})
  void aPatternGetsTheTopicsThatItMatches(String pattern, String matches) throws JMSException {
    MessageConsumer subscriber = session.createConsumer(below(pattern));
    put(topic, "the root");
    for (String name : List.of("eu", "us", "eu.oil", "us.oil", "eu.oil.brent")) put(below(name), name);
    assertReceives(subscriber, matches.split(" "));
  }

  @Test
  void aDurablePatternKeepsMessagesOfLaterTopicsAndNamesTheirTopic() throws Exception {
    String name = newName();
    session.createSharedDurableConsumer(below(">"), name).close();
    put(below("eu"), "before");
    restartBroker(Ending.KILL);
    put(below("us"), "after");
    MessageConsumer subscriber = session.createSharedDurableConsumer(below(">"), name);
    assertEquals(below("eu"), next(subscriber).getJMSDestination());
    assertEquals(below("us"), next(subscriber).getJMSDestination());
  }

  @Test
  @NotForOpenMq("Its producers may use one too, which ExtensionsTest has")
  void onlySubscribersMayUseAPattern() throws JMSException {
    Queue queues = session.createQueue("plain.*");
    Topic topics = session.createTopic("plain.*");
    List<Executable> uses =
        List.of(() -> put(topics, "x"), () -> put(queues, "x"), () -> session.createConsumer(queues));
    for (Executable use : uses) {
      String reason = assertThrows(JMSException.class, use).getMessage();
      assertTrue(reason.contains("plain.*"), reason);
    }
  }

  private Topic below(String levels) throws JMSException {
    return session.createTopic(topic.getTopicName() + "." + levels);
  }
}
