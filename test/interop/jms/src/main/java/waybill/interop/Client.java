package waybill.interop;

import jakarta.jms.BytesMessage;
import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;

/** Sends or receives files as message bodies. test/interop/clients/programs.ts gives the arguments. */
public final class Client {
  public static void main(String[] args) throws Exception {
    if (!args[1].equals("body")) throw new IllegalArgumentException("JMS gives no access to encoded messages");
    List<Path> files = Arrays.stream(args).skip(4).map(Path::of).toList();
    try (Connection connection = Broker.connect()) {
      Session session = connection.createSession(Session.AUTO_ACKNOWLEDGE);
      Destination destination = args[2].equals("topic") ? session.createTopic(args[3]) : session.createQueue(args[3]);
      if (args[0].equals("send")) send(session, session.createProducer(destination), files);
      else receive(session.createConsumer(destination), files);
    }
  }

  private static void send(Session session, MessageProducer producer, List<Path> files) throws Exception {
    for (Path file : files) {
      BytesMessage message = session.createBytesMessage();
      message.writeBytes(Files.readAllBytes(file));
      producer.send(message);
    }
  }

  private static void receive(MessageConsumer consumer, List<Path> files) throws Exception {
    System.out.println("attached");
    for (Path file : files) {
      BytesMessage message = (BytesMessage) Broker.next(consumer);
      byte[] body = new byte[(int) message.getBodyLength()];
      message.readBytes(body);
      Files.write(file, body);
    }
  }
}
