// Fills an Open MQ broker through its own client, and prints each message as: place, id, timestamp, expiration.

import com.sun.messaging.ConnectionFactory;
import jakarta.jms.*;

public class Fill {
  public static void main(String[] arguments) throws Exception {
    var factory = new ConnectionFactory();
    factory.setProperty("imqAddressList", "mq://127.0.0.1:" + arguments[0]);
    int count = Integer.parseInt(arguments[1]);
    try (var billing = factory.createContext("admin", "admin");
        var anyone = factory.createContext("admin", "admin");
        var sender = factory.createContext("admin", "admin", JMSContext.SESSION_TRANSACTED)) {
      billing.setClientID("billing");
      var prices = sender.createTopic("prices.eu");
      billing.createDurableConsumer(prices, "all", null, true).close();
      billing.createDurableConsumer(prices, "even", "even = TRUE", false).close();
      anyone.createSharedDurableConsumer(sender.createTopic("prices.**"), "wide").close();

      var orders = sender.createQueue("orders");
      for (int n = 0; n < count; n++) {
        var producer = sender.createProducer().setProperty("n", n).setProperty("even", n % 2 == 0);
        send(producer.setTimeToLive(n % 3 == 0 ? 86_400_000 : 0), orders, sender.createTextMessage("order " + n));
        if (n < 1200) send(producer, prices, sender.createTextMessage("price " + n));
        if (n % 400 == 0) sender.commit();
      }
      var kinds = sender.createQueue("kinds");
      var map = sender.createMapMessage();
      map.setLong("total", 7);
      map.setJMSCorrelationID("c-1");
      map.setJMSReplyTo(prices);
      send(sender.createProducer(), kinds, map);
      var bytes = sender.createBytesMessage();
      bytes.writeBytes(new byte[1 << 20]);
      bytes.setBooleanProperty("JMS_SUN_COMPRESS", true);
      send(sender.createProducer().setDeliveryMode(DeliveryMode.PERSISTENT), kinds, bytes);
      send(sender.createProducer().setPriority(9), kinds, sender.createObjectMessage("urgent"));
      send(sender.createProducer().setTimeToLive(1), sender.createQueue("stale"), sender.createTextMessage("stale"));
      var later = sender.createProducer().setDeliveryDelay(86_400_000);
      send(later, sender.createQueue("later"), sender.createTextMessage("tomorrow"));
      send(later.setProperty("even", false), prices, sender.createTextMessage("tomorrow"));
      sender.commit();
    }
  }

  static void send(JMSProducer producer, Destination to, Message message) throws JMSException {
    producer.send(to, message);
    var name = to instanceof Queue queue ? queue.getQueueName() : "topic";
    System.out.println(name + " " + message.getJMSMessageID() + " " + message.getJMSTimestamp() + " " + message.getJMSExpiration());
  }
}
