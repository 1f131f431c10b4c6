package io.lockstep.it;

import io.lockstep.rig.Case;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Runs every case from an empty target under {@code schema.evolution=full}. It must end with equal
 * rows and definitions, and with no stop but the source's. CONTRIBUTING.md has the command.
 */
class FullSchemaLong {
  static Stream<Case> cases() {
    return Stream.concat(Case.in("cases"), Case.in("migrations"));
  }

  @ParameterizedTest(name = "{0}")
  @MethodSource("cases")
  void endsEqual(Case given) throws Exception {
    FullSchemaIT.replicate(given);
  }
}
