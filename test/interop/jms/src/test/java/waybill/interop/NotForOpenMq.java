package waybill.interop;

import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import org.junit.jupiter.api.Tag;

/** Marks a test that asks for something that Open MQ's client cannot do with any broker. */
@Tag("not-for-openmq")
@Retention(RetentionPolicy.RUNTIME)
public @interface NotForOpenMq {
  /** Why. */
  String value();
}
