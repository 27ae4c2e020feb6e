package waybill.interop.spring;

import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.jms.JMSException;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.HashSet;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.jms.annotation.EnableJms;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.jms.config.DefaultJmsListenerContainerFactory;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.messaging.handler.annotation.Header;
import org.springframework.messaging.handler.annotation.SendTo;
import waybill.interop.Inbox;
import waybill.interop.JmsTestBase;
import waybill.interop.Provider;

class JmsListenerTest extends JmsTestBase {
  private static final String ORDERS = "plain.spring.orders";
  private static final String QUESTIONS = "plain.spring.questions";
  private static final String PAYMENTS = "plain.spring.payments";
  private static final String RECEIPTS = "plain.spring.receipts";
  private static final String AUDIT = "plain.spring.audit";
  private static final String NEWS = "plain.spring.news";

  @Configuration
  @EnableJms
  static class Containers {
    @Bean
    DefaultJmsListenerContainerFactory jmsListenerContainerFactory() {
      return newContainers();
    }

    @Bean
    DefaultJmsListenerContainerFactory transacted() {
      DefaultJmsListenerContainerFactory containers = newContainers();
      containers.setSessionTransacted(true);
      // The test's listener fails on purpose, which needs no stack trace in the log.
      containers.setErrorHandler(failure -> {});
      return containers;
    }

    @Bean
    DefaultJmsListenerContainerFactory sharedDurable() {
      DefaultJmsListenerContainerFactory containers = newContainers();
      containers.setSubscriptionDurable(true);
      containers.setSubscriptionShared(true);
      return containers;
    }

    private static DefaultJmsListenerContainerFactory newContainers() {
      DefaultJmsListenerContainerFactory containers = new DefaultJmsListenerContainerFactory();
      containers.setConnectionFactory(Provider.factory());
      // Frequent polls put many drains between the messages, and let the context close soon.
      containers.setReceiveTimeout(50L);
      return containers;
    }
  }

  static class OrderListener {
    final Inbox<String> heard = new Inbox<>();

    @JmsListener(destination = ORDERS, selector = "region = 'north'", concurrency = "3-3")
    void onOrder(String order, @Header("region") String region) {
      heard.add(region + " " + order);
    }
  }

  static class Oracle {
    @JmsListener(destination = QUESTIONS)
    String answer(String question) {
      return "re: " + question;
    }
  }

  static class Cashier {
    @JmsListener(destination = PAYMENTS, containerFactory = "transacted")
    @SendTo(RECEIPTS)
    String pay(String payment, @Header("JMSXDeliveryCount") int attempt, Session session) throws JMSException {
      put(session, session.createQueue(AUDIT), payment + " on attempt " + attempt);
      if (payment.equals("awkward") && attempt < 3) throw new IllegalStateException("not yet");
      return "paid " + payment;
    }
  }

  static class NewsListener {
    final Inbox<String> heard = new Inbox<>();

    @JmsListener(destination = NEWS, subscription = "spring-news", containerFactory = "sharedDurable",
        concurrency = "2-2")
    void onNews(String news) {
      heard.add(news);
    }
  }

  @Test
  void concurrentListenersGetWhatTheySelect() throws Exception {
    Queue orders = session.createQueue(ORDERS);
    OrderListener listener = start(OrderListener.class);
    putWith("region", "south", orders, "unselected");
    putWith("region", "north", orders, "a", "b", "c");
    assertEquals(Set.of("north a", "north b", "north c"), new HashSet<>(listener.heard.take(3)));
    assertHolds(orders, "unselected");
  }

  @Test
  void sendAndReceiveGetsTheListenersReturnValue() throws JMSException {
    start(Oracle.class);
    JmsTemplate template = new JmsTemplate(Provider.factory());
    template.setReceiveTimeout(TIMEOUT_MS);
    for (String text : numbered(3)) {
      assertEquals("re: " + text, textOf(template.sendAndReceive(QUESTIONS, asking -> asking.createTextMessage(text))));
    }
  }

  @Test
  void aTransactedListenerIsRetriedAndOnlyItsLastAttemptSendsAnything() throws JMSException {
    put(session.createQueue(PAYMENTS), "awkward", "easy");
    start(Cashier.class);
    assertHolds(session.createQueue(RECEIPTS), "paid awkward", "paid easy");
    assertHolds(session.createQueue(AUDIT), "awkward on attempt 3", "easy on attempt 1");
  }

  @Test
  void aSharedDurableListenerGetsWhatWasSentBeforeItStarted() throws Exception {
    Topic news = session.createTopic(NEWS);
    session.createSharedDurableConsumer(news, "spring-news").close();
    put(news, "early");
    NewsListener listener = start(NewsListener.class);
    put(news, "late");
    assertEquals(Set.of("early", "late"), new HashSet<>(listener.heard.take(2)));
  }

  private <T> T start(Class<T> listener) {
    return closeLater(new AnnotationConfigApplicationContext(Containers.class, listener)).getBean(listener);
  }
}
