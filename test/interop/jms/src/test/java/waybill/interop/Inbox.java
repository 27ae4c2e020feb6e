package waybill.interop;

import static org.junit.jupiter.api.Assertions.assertNotNull;

import jakarta.jms.Message;
import jakarta.jms.MessageListener;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;

/** Carries what a callback sees to the test's own thread. */
public final class Inbox<T> {
  /** May throw, unlike a MessageListener. */
  public interface Handler<T> {
    T handle(Message message) throws Exception;
  }

  private final BlockingQueue<T> items = new LinkedBlockingQueue<>();
  private volatile Throwable failure;

  public void add(T item) {
    items.add(item);
  }

  /** Adds the handler's result for each message. If the handler throws, so does the next take. */
  public MessageListener listener(Handler<T> handler) {
    return message -> {
      try {
        add(handler.handle(message));
      } catch (Exception | AssertionError thrown) {
        failure = thrown;
      }
    };
  }

  /** The next items, which must come. */
  public List<T> take(int count) throws InterruptedException {
    List<T> taken = new ArrayList<>();
    while (taken.size() < count) {
      T item = items.poll(JmsTestBase.TIMEOUT_MS, TimeUnit.MILLISECONDS);
      if (failure != null) throw new AssertionError("A listener failed", failure);
      assertNotNull(item, () -> "Expected " + count + ", but nothing came after " + taken);
      taken.add(item);
    }
    return taken;
  }

  public T take() throws InterruptedException {
    return take(1).get(0);
  }
}
