package example;

import jakarta.jms.ConnectionFactory;
import java.math.BigDecimal;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.messaging.handler.annotation.SendTo;
import tools.jackson.databind.json.JsonMapper;

/** Answers each order with an invoice, both as JSON text. */
@SpringBootApplication
public class Billing {
  record Order(String id, String item, int quantity, BigDecimal price) {}

  record Invoice(String order, String item, BigDecimal total) {}

  private final JsonMapper json;

  Billing(JsonMapper json) {
    this.json = json;
  }

  public static void main(String[] args) {
    SpringApplication.run(Billing.class, args);
  }

  @Bean
  static ConnectionFactory connectionFactory(
      @Value("${waybill.user}") String user,
      @Value("${waybill.password}") String password,
      @Value("${waybill.url}") String url) {
    return new JmsConnectionFactory(user, password, url);
  }

  /** Taking the order and sending its invoice are one transaction. The invoice goes to the order's reply-to, if any. */
  @JmsListener(destination = "orders")
  @SendTo("invoices")
  String bill(String text) {
    Order order = json.readValue(text, Order.class);
    System.out.println("Billing " + order);
    BigDecimal total = order.price().multiply(BigDecimal.valueOf(order.quantity()));
    return json.writeValueAsString(new Invoice(order.id(), order.item(), total));
  }
}
