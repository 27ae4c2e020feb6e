package waybill.interop;

import static org.junit.jupiter.api.Assertions.assertThrows;

import org.junit.jupiter.api.Test;

class PortsTest {
  @Test
  void aPortThatIsNotSetFailsBeforeAnythingIsDialled() {
    assertThrows(IllegalStateException.class, () -> Ports.in("NEVER_SET_PORT"));
  }
}
