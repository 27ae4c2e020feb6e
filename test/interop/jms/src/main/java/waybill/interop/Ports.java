package waybill.interop;

/** The ports of the servers that a test has started. Given none, a client would dial its protocol's usual port. */
public final class Ports {
  private Ports() {}

  public static int in(String variable) {
    String port = System.getenv(variable);
    if (port != null && port.matches("[1-9]\\d{0,4}")) return Integer.parseInt(port);
    throw new IllegalStateException(variable + " names no port. Run this through its test in test/interop, which sets it.");
  }
}
