import com.sun.messaging.ConnectionFactory;
import jakarta.jms.BytesMessage;
import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Puts load on a broker through Open MQ's client, and prints one line of JSON for each run.
 * Its arguments are the port mapper's port, a user, a password, the broker's process id, and then the runs, each as
 * `producers,consumers,bytes,persistent,seconds`.
 */
public final class OpenMqLoad {
  /** Without a bound, a quick producer would measure how fast a queue can grow. */
  private static final int MOST_UNDER_WAY = 20_000;
  private static final int LEAD_IN_MS = 500;
  private static final int DRAIN_MS = 30_000;

  private final AtomicLong sent = new AtomicLong();
  private final AtomicLong received = new AtomicLong();
  private final List<Connection> connections = new ArrayList<>();
  private final ConnectionFactory factory;
  private volatile boolean isSending = true;

  private OpenMqLoad(ConnectionFactory factory) {
    this.factory = factory;
  }

  public static void main(String[] args) throws Exception {
    // Open connections would keep the process alive after a failure.
    Thread.currentThread().setUncaughtExceptionHandler((thread, failure) -> fail(failure));
    ConnectionFactory factory = new ConnectionFactory();
    factory.setProperty("imqAddressList", "mq://127.0.0.1:" + args[0]);
    factory.setProperty("imqDefaultUsername", args[1]);
    factory.setProperty("imqDefaultPassword", args[2]);
    ProcessHandle broker = ProcessHandle.of(Long.parseLong(args[3])).orElseThrow();
    for (int run = 4; run < args.length; run++) new OpenMqLoad(factory).run("run" + run, args[run].split(","), broker);
  }

  private void run(String queue, String[] plan, ProcessHandle broker) throws Exception {
    for (int i = 0; i < Integer.parseInt(plan[1]); i++) {
      // As amqp-load's consumers do, these acknowledge in batches and wait for no answer.
      Session session = connect().createSession(Session.DUPS_OK_ACKNOWLEDGE);
      session.createConsumer(session.createQueue(queue)).setMessageListener(message -> received.incrementAndGet());
    }
    List<Thread> senders = new ArrayList<>();
    for (int i = 0; i < Integer.parseInt(plan[0]); i++) {
      Session session = connect().createSession(Session.AUTO_ACKNOWLEDGE);
      MessageProducer producer = session.createProducer(session.createQueue(queue));
      producer.setDeliveryMode(Boolean.parseBoolean(plan[3]) ? DeliveryMode.PERSISTENT : DeliveryMode.NON_PERSISTENT);
      senders.add(new Thread(() -> send(session, producer, new byte[Integer.parseInt(plan[2])])));
    }
    senders.forEach(Thread::start);
    Thread.sleep(LEAD_IN_MS);
    double[] before = sample(broker);
    Thread.sleep(1000 * Long.parseLong(plan[4]));
    double[] after = sample(broker);
    isSending = false;
    for (Thread sender : senders) sender.join();
    for (int waited = 0; received.get() < sent.get() && waited < DRAIN_MS; waited += 10) Thread.sleep(10);
    for (Connection connection : connections) connection.close();
    if (received.get() != sent.get()) throw new IllegalStateException(sent + " were sent and " + received + " came");
    System.out.printf(Locale.ROOT, "{\"seconds\":%f,\"messages\":%f,\"brokerSeconds\":%f,\"clientSeconds\":%f}%n",
        after[0] - before[0], after[1] - before[1], after[2] - before[2], after[3] - before[3]);
  }

  private void send(Session session, MessageProducer producer, byte[] body) {
    try {
      while (isSending) {
        while (isSending && sent.get() - received.get() > MOST_UNDER_WAY) Thread.sleep(1);
        BytesMessage message = session.createBytesMessage();
        message.writeBytes(body);
        producer.send(message);
        sent.incrementAndGet();
      }
    } catch (JMSException | InterruptedException failure) {
      fail(failure);
    }
  }

  private static void fail(Throwable failure) {
    failure.printStackTrace();
    System.exit(1);
  }

  private Connection connect() throws JMSException {
    Connection connection = factory.createConnection();
    connections.add(connection);
    connection.start();
    return connection;
  }

  private double[] sample(ProcessHandle broker) {
    return new double[] {System.nanoTime() / 1e9, received.get(), cpuSeconds(broker), cpuSeconds(ProcessHandle.current())};
  }

  private static double cpuSeconds(ProcessHandle process) {
    return process.info().totalCpuDuration().orElseThrow().toMillis() / 1e3;
  }
}
