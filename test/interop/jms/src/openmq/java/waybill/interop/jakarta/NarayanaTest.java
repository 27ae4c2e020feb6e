package waybill.interop.jakarta;

import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;

import com.arjuna.ats.arjuna.common.arjPropertyManager;
import com.arjuna.ats.arjuna.common.recoveryPropertyManager;
import com.arjuna.ats.arjuna.recovery.RecoveryManager;
import com.arjuna.ats.internal.jta.recovery.arjunacore.XARecoveryModule;
import com.arjuna.ats.jta.recovery.XAResourceRecoveryHelper;
import jakarta.jms.JMSException;
import jakarta.jms.XASession;
import jakarta.transaction.TransactionManager;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.util.List;
import javax.sql.XAConnection;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.postgresql.xa.PGXADataSource;
import waybill.interop.BrokerControl.Ending;
import waybill.interop.JmsTestBase;
import waybill.interop.Ports;
import waybill.interop.Provider;

/** A real transaction manager over the broker and PostgreSQL. Its log goes to the working directory. */
class NarayanaTest extends JmsTestBase {
  private static final String DATABASE = "jdbc:postgresql://127.0.0.1:" + Ports.in("PGPORT") + "/?user=postgres";

  @BeforeAll
  static void setUp() throws Exception {
    arjPropertyManager.getCoreEnvironmentBean().setNodeIdentifier("test");
    arjPropertyManager.getCoordinatorEnvironmentBean().setTransactionStatusManagerEnable(false);
    recoveryPropertyManager.getRecoveryEnvironmentBean().setRecoveryBackoffPeriod(1);
    recoveryPropertyManager.getRecoveryEnvironmentBean().setRecoveryListener(false);
    recoveryPropertyManager.getRecoveryEnvironmentBean().setRecoveryModuleClassNames(List.of(
        "com.arjuna.ats.internal.arjuna.recovery.AtomicActionRecoveryModule", XARecoveryModule.class.getName()));
    try (Connection database = DriverManager.getConnection(DATABASE)) {
      database.createStatement().execute("CREATE TABLE orders (id text)");
    }
  }

  @Test
  void oneTransactionSpansTheBrokerAndTheDatabase() throws Exception {
    XASession xa = xaSession();
    order(xa, xa.getXAResource());
    assertEquals(1, rows());
    assertHolds(queue, "ordered");
  }

  @Test
  void itIsRecoveredWhenTheBrokerIsKilledBetweenThePhases() throws Exception {
    XASession xa = xaSession();
    order(xa, killedBeforeCommit(xa.getXAResource()));
    assertEquals(1, rows());
    assertEquals(List.of(), browse(queue, null));
    XAResource restarted = xaSession().getXAResource();
    assertEquals(1, restarted.recover(XAResource.TMSTARTRSCAN).length);

    RecoveryManager recovery = RecoveryManager.manager(RecoveryManager.DIRECT_MANAGEMENT);
    XARecoveryModule.getRegisteredXARecoveryModule().addXAResourceRecoveryHelper(new XAResourceRecoveryHelper() {
      @Override
      public boolean initialise(String ignored) {
        return true;
      }

      @Override
      public XAResource[] getXAResources() {
        return new XAResource[] {restarted};
      }
    });
    recovery.scan();
    recovery.terminate();
    assertEquals(0, restarted.recover(XAResource.TMSTARTRSCAN).length);
    assertHolds(queue, "ordered");
  }

  private void order(XASession xa, XAResource broker) throws Exception {
    PGXADataSource source = new PGXADataSource();
    source.setUrl(DATABASE);
    XAConnection database = source.getXAConnection();
    closeLater(database::close);
    TransactionManager manager = com.arjuna.ats.jta.TransactionManager.transactionManager();
    manager.begin();
    manager.getTransaction().enlistResource(database.getXAResource());
    manager.getTransaction().enlistResource(broker);
    database.getConnection().createStatement().execute("INSERT INTO orders VALUES ('" + queue.getQueueName() + "')");
    xa.createProducer(queue).send(xa.createTextMessage("ordered"));
    manager.commit();
  }

  private XAResource killedBeforeCommit(XAResource real) {
    return new XAResource() {
      public void commit(Xid xid, boolean onePhase) throws XAException {
        assertDoesNotThrow(() -> restartBroker(Ending.KILL));
        real.commit(xid, onePhase);
      }

      public void start(Xid xid, int flags) throws XAException { real.start(xid, flags); }
      public void end(Xid xid, int flags) throws XAException { real.end(xid, flags); }
      public int prepare(Xid xid) throws XAException { return real.prepare(xid); }
      public void rollback(Xid xid) throws XAException { real.rollback(xid); }
      public void forget(Xid xid) throws XAException { real.forget(xid); }
      public Xid[] recover(int flags) throws XAException { return real.recover(flags); }
      public boolean isSameRM(XAResource other) throws XAException { return real.isSameRM(other); }
      public int getTransactionTimeout() throws XAException { return real.getTransactionTimeout(); }
      public boolean setTransactionTimeout(int seconds) throws XAException { return real.setTransactionTimeout(seconds); }
    };
  }

  private XASession xaSession() throws JMSException {
    return closeLater(Provider.xaFactory().createXAConnection()).createXASession();
  }

  private int rows() throws Exception {
    try (Connection database = DriverManager.getConnection(DATABASE)) {
      ResultSet count = database.createStatement()
          .executeQuery("SELECT count(*) FROM orders WHERE id = '" + queue.getQueueName() + "'");
      count.next();
      return count.getInt(1);
    }
  }
}
