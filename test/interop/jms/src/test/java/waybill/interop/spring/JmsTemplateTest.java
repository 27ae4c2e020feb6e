package waybill.interop.spring;

import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.jms.connection.CachingConnectionFactory;
import org.springframework.jms.connection.JmsTransactionManager;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.transaction.support.TransactionTemplate;
import waybill.interop.JmsTestBase;
import waybill.interop.Provider;

class JmsTemplateTest extends JmsTestBase {
  /** As Spring Boot sets it up, or with a new connection for each call. */
  private JmsTemplate template(boolean caching) {
    ConnectionFactory factory = Provider.factory();
    if (caching) {
      CachingConnectionFactory cache = new CachingConnectionFactory(factory);
      closeLater(cache::destroy);
      factory = cache;
    }
    JmsTemplate template = new JmsTemplate(factory);
    template.setReceiveTimeout(TIMEOUT_MS);
    return template;
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void convertsWhatItSendsAndReceives(boolean caching) throws JMSException {
    JmsTemplate template = template(caching);
    List<Object> payloads = List.of("text", Map.of("n", 1), new ArrayList<>(List.of("object")));
    for (Object payload : payloads) template.convertAndSend(queue.getQueueName(), payload);
    for (Object payload : payloads) assertEquals(payload, template.receiveAndConvert(queue.getQueueName()));
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void receiveSelectedLeavesTheOtherMessages(boolean caching) throws JMSException {
    for (int n = 0; n < 3; n++) putWith("n", n, queue, String.valueOf(n));
    assertEquals("1", textOf(template(caching).receiveSelected(queue, "n = 1")));
    assertHolds(queue, "0", "2");
  }

  @Test
  void aConsumerForEachReceiveUsesUpNoAttemptsOfThePrefetchedMessages() throws JMSException {
    put(numbered(15));
    JmsTemplate template = template(false);
    for (String text : numbered(15)) assertDelivery(text, 1, template.receive(queue));
  }

  @Test
  void aTransactionManagerDecidesTheSends() throws JMSException {
    JmsTemplate template = template(true);
    TransactionTemplate transaction =
        new TransactionTemplate(new JmsTransactionManager(template.getConnectionFactory()));
    transaction.executeWithoutResult(status -> {
      template.convertAndSend(queue, "dropped");
      status.setRollbackOnly();
    });
    transaction.executeWithoutResult(status -> template.convertAndSend(queue, "kept"));
    assertHolds(queue, "kept");
  }
}
