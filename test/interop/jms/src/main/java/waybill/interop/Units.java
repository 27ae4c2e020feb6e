package waybill.interop;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.io.File;
import org.apache.qpid.jms.JmsConnectionFactory;

/**
 * Sends and receives units of order through a failover: URL that names one node. Arguments: QUEUE UNITS LENGTH GATE.
 * Message number N is sent once the file GATE is N bytes long. Each delivery is printed as "UNIT INDEX REDELIVERED".
 * It runs until it is ended.
 */
public final class Units {
  private static final int CONSUMERS = 3;
  private static final int SENDERS = 4;
  private static final int UNITS_AT_ONCE = 25;
  private static final int REPEAT_EVERY = 10;

  public static void main(String[] args) throws Exception {
    String queue = args[0];
    int units = Integer.parseInt(args[1]);
    int length = Integer.parseInt(args[2]);
    File gate = new File(args[3]);
    for (int i = 0; i < CONSUMERS; i++) receive(queue);
    for (int i = 0; i < SENDERS; i++) {
      int sender = i;
      new Thread(() -> send(queue, sender, units / SENDERS, length, gate)).start();
    }
    System.out.println("started");
  }

  private static Session connect() throws JMSException {
    String url = "failover:(amqp://127.0.0.1:" + Ports.in("AMQP_PORT") + ")?failover.maxReconnectDelay=500";
    Connection connection = new JmsConnectionFactory(url).createConnection();
    connection.setExceptionListener(Units::fail);
    connection.start();
    return connection.createSession(Session.AUTO_ACKNOWLEDGE);
  }

  private static void receive(String queue) throws JMSException {
    Session session = connect();
    MessageConsumer consumer = session.createConsumer(session.createQueue(queue));
    consumer.setMessageListener(message -> {
      try {
        String unit = message.getStringProperty("JMS_BEA_UnitOfOrder");
        System.out.println(unit + " " + message.getIntProperty("index") + " " + message.getJMSRedelivered());
      } catch (JMSException error) {
        fail(error);
      }
    });
  }

  private static void send(String queue, int sender, int units, int length, File gate) {
    try {
      Session session = connect();
      MessageProducer producer = session.createProducer(session.createQueue(queue));
      for (int sent = 0; sent < units * length; sent++) {
        while (gate.length() <= (long) sent * SENDERS) Thread.sleep(5);
        // The client sends again what a lost connection left unanswered. This also sends old messages again.
        producer.send(message(session, sender, length, sent));
        if (sent % REPEAT_EVERY == 0) producer.send(message(session, sender, length, sent / 2));
      }
    } catch (JMSException | InterruptedException error) {
      fail(error);
    }
  }

  private static Message message(Session session, int sender, int length, int number) throws JMSException {
    int round = number / (UNITS_AT_ONCE * length);
    String unit = "unit-" + sender + "-" + (round * UNITS_AT_ONCE + number % UNITS_AT_ONCE);
    int index = number / UNITS_AT_ONCE % length;
    Message message = session.createMessage();
    message.setStringProperty("JMS_BEA_UnitOfOrder", unit);
    message.setIntProperty("index", index);
    message.setStringProperty("_AMQ_DUPL_ID", unit + "#" + index);
    return message;
  }

  private static void fail(Exception error) {
    error.printStackTrace();
    Runtime.getRuntime().halt(1);
  }
}
