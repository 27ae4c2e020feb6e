package waybill.interop.openmq;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.XAConnection;
import jakarta.jms.XASession;
import java.util.Arrays;
import java.util.List;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import waybill.interop.BrokerControl.Ending;
import waybill.interop.JmsTestBase;
import waybill.interop.Provider;

class XaTest extends JmsTestBase {
  private record Id(int getFormatId, byte[] getGlobalTransactionId, byte[] getBranchQualifier) implements Xid {}

  private final Xid xid = newXid();
  private XAConnection xaConnection;
  private XASession xa;
  private XAResource resource;

  @BeforeEach
  void openXa() throws JMSException {
    xaConnection = closeLater(Provider.xaFactory().createXAConnection());
    xaConnection.start();
    xa = xaConnection.createXASession();
    resource = xa.getXAResource();
  }

  @Test
  void aBranchIsSuspendedResumedAndCommittedInOnePhase() throws Exception {
    resource.start(xid, XAResource.TMNOFLAGS);
    put(xa, queue, "a");
    resource.end(xid, XAResource.TMSUSPEND);
    resource.start(xid, XAResource.TMRESUME);
    put(xa, queue, "b");
    resource.end(xid, XAResource.TMSUCCESS);
    assertEquals(List.of(), browse(queue, null));
    resource.commit(xid, true);
    assertHolds(queue, "a", "b");
  }

  @Test
  void aRollbackRedeliversInOrder() throws Exception {
    put("a", "b");
    resource.start(xid, XAResource.TMNOFLAGS);
    MessageConsumer consumer = xa.createConsumer(queue);
    next(consumer);
    resource.end(xid, XAResource.TMSUCCESS);
    resource.rollback(xid);
    resource.start(newXid(), XAResource.TMNOFLAGS);
    assertDelivery("a", 2, next(consumer));
    assertDelivery("b", 1, next(consumer));
  }

  @Test
  void aFailedBranchCannotBePrepared() throws Exception {
    resource.start(xid, XAResource.TMNOFLAGS);
    put(xa, queue, "dropped");
    resource.end(xid, XAResource.TMFAIL);
    assertThrows(XAException.class, () -> resource.prepare(xid));
    resource.rollback(xid);
    assertHolds(queue);
  }

  @Test
  void anEndedBranchIsFinishedOnAnotherConnection() throws Exception {
    send(xid, queue, "kept");
    xaConnection.close();
    openXa();
    resource.prepare(xid);
    resource.commit(xid, false);
    assertHolds(queue, "kept");
  }

  @Test
  void preparedBranchesAreRecoveredAfterACrash() throws Exception {
    Queue results = newQueue("plain");
    Xid undone = newXid();
    put("order");
    resource.start(xid, XAResource.TMNOFLAGS);
    put(xa, results, textOf(next(xa.createConsumer(queue))));
    resource.end(xid, XAResource.TMSUCCESS);
    resource.prepare(xid);
    send(undone, results, "dropped");
    resource.prepare(undone);

    restartBroker(Ending.KILL);
    openXa();
    assertTrue(isInDoubt(xid) && isInDoubt(undone));
    assertHolds(queue);
    resource.commit(xid, false);
    resource.rollback(undone);
    assertFalse(isInDoubt(xid) || isInDoubt(undone));
    assertHolds(results, "order");
    assertEquals(List.of(), browse(queue, null));
  }

  private void send(Xid branch, Queue target, String text) throws Exception {
    resource.start(branch, XAResource.TMNOFLAGS);
    put(xa, target, text);
    resource.end(branch, XAResource.TMSUCCESS);
  }

  private boolean isInDoubt(Xid wanted) throws XAException {
    return Arrays.stream(resource.recover(XAResource.TMSTARTRSCAN)).anyMatch(found ->
        found.getFormatId() == wanted.getFormatId()
            && Arrays.equals(found.getGlobalTransactionId(), wanted.getGlobalTransactionId())
            && Arrays.equals(found.getBranchQualifier(), wanted.getBranchQualifier()));
  }

  private static Xid newXid() {
    return new Id(4660, newName().getBytes(), new byte[] {0, -1});
  }
}
