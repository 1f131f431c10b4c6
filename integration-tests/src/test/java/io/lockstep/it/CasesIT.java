package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.rig.Case;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.Script;
import io.lockstep.rig.TestStream;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Each case in {@code resources/cases} is a script in sections: {@code -- @schema} for both sides,
 * {@code -- @target}, {@code -- @existing} before the load, and {@code -- @changes} after it.
 * {@code -- @requires N} names the oldest PostgreSQL that understands it. {@code -Dcases=REGEX}
 * picks some.
 */
class CasesIT {
  static Stream<Case> cases() {
    return Case.in("cases");
  }

  @ParameterizedTest(name = "{0}")
  @MethodSource("cases")
  void endsEqualBySnapshotAndByStream(Case given) throws Exception {
    try (TestStream link = Cluster.shared().link()) {
      given.load(link);
      Script.run(link.source, given.get("changes"));
      link.catchUp();
      assertThat(link.differences())
          .as("tables of %s that differ after the changes", given)
          .isEmpty();
    }
  }
}
