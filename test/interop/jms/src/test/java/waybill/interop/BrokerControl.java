package waybill.interop;

import java.io.IOException;
import java.net.HttpURLConnection;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.Base64;

/** Restarts the broker through test/interop/restartable-broker.ts, manages it, and knows its logins. */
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
    administratorPassword = post("CONTROL_PORT", ending == Ending.KILL ? "/kill" : "/stop", "");
  }

  /** Runs an operation such as `queue/list`, with JSON in and out. */
  public static String manage(String operation, String input) throws IOException {
    return post("ADMIN_PORT", "/api/" + operation, input);
  }

  private static String post(String portVariable, String path, String body) throws IOException {
    URI uri = URI.create("http://127.0.0.1:" + Ports.in(portVariable) + path);
    byte[] login = (System.getenv("AMQP_USER") + ":" + administratorPassword).getBytes(StandardCharsets.UTF_8);
    HttpURLConnection request = (HttpURLConnection) uri.toURL().openConnection();
    try {
      request.setRequestProperty("Authorization", "Basic " + Base64.getEncoder().encodeToString(login));
      request.setDoOutput(true);
      request.getOutputStream().write(body.getBytes(StandardCharsets.UTF_8));
      boolean succeeded = request.getResponseCode() == HttpURLConnection.HTTP_OK;
      byte[] answer = (succeeded ? request.getInputStream() : request.getErrorStream()).readAllBytes();
      String text = new String(answer, StandardCharsets.UTF_8);
      if (!succeeded) throw new IOException(text);
      return text;
    } finally {
      request.disconnect();
    }
  }
}
