package waybill.interop;

import java.io.IOException;
import java.net.HttpURLConnection;
import java.net.URI;
import java.nio.charset.StandardCharsets;

/** Restarts the broker through test/interop/restartable-broker.ts, and knows its logins. */
public final class BrokerControl {
  public enum Ending { STOP, KILL }

  public static final String ORDINARY_USER = System.getenv("ORDINARY_USER");
  public static final String ORDINARY_PASSWORD = System.getenv("ORDINARY_PASSWORD");

  private static volatile String administratorPassword = System.getenv("AMQP_PASSWORD");

  private BrokerControl() {}

  /** Each start of the broker makes a new one. */
  static String administratorPassword() {
    return administratorPassword;
  }

  /** Returns once the new broker serves. */
  static void restart(Ending ending) throws IOException {
    String path = ending == Ending.KILL ? "/kill" : "/stop";
    URI uri = URI.create("http://127.0.0.1:" + Ports.in("CONTROL_PORT") + path);
    HttpURLConnection request = (HttpURLConnection) uri.toURL().openConnection();
    try {
      request.setRequestMethod("POST");
      boolean restarted = request.getResponseCode() == HttpURLConnection.HTTP_OK;
      byte[] answer = (restarted ? request.getInputStream() : request.getErrorStream()).readAllBytes();
      String text = new String(answer, StandardCharsets.UTF_8);
      if (!restarted) throw new IOException(text);
      administratorPassword = text;
    } finally {
      request.disconnect();
    }
  }
}
