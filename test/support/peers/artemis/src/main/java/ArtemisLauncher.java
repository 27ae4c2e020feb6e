import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.activemq.artemis.core.server.ActiveMQServer;
import org.apache.activemq.artemis.core.server.embedded.EmbeddedActiveMQ;

/** Starts Artemis from the broker.xml whose URL is the one argument, and says what it really runs. */
public final class ArtemisLauncher {
  public static void main(String[] args) throws Exception {
    unpackLibaioBinding();
    ActiveMQServer server = new EmbeddedActiveMQ().setConfigResourcePath(args[0]).start().getActiveMQServer();
    if (!server.isActive()) System.exit(1);
    // Artemis falls back to NIO by itself where libaio is unusable, so the journal type is read back.
    System.out.printf("ready: %s (%s journal, Java %d)%n", server.getVersion().getFullVersion(),
        server.getConfiguration().isUsingDatabasePersistence() ? "JDBC" : server.getConfiguration().getJournalType(),
        Runtime.version().feature());
    Thread.currentThread().join();
  }

  // The binding ships inside a jar, but Artemis looks for it on the library path.
  private static void unpackLibaioBinding() throws Exception {
    String name = "libartemis-native-64.so";
    try (InputStream binding = ArtemisLauncher.class.getResourceAsStream("/lib/linux-x86_64/" + name)) {
      Files.copy(binding, Path.of(System.getProperty("java.library.path"), name));
    }
  }
}
