package io.lockstep.it;

import io.lockstep.rig.Case;
import io.lockstep.rig.SideBySide;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Every case beside stock Debezium, under each set of modes or those that {@code -Dmodes=REGEX}
 * picks.
 */
class DebeziumCasesLong {
  static Stream<Arguments> cases() {
    return SideBySide.MODES.keySet().stream()
        .filter(modes -> modes.matches(System.getProperty("modes", ".*")))
        .flatMap(modes -> Case.in("cases").map(given -> Arguments.of(given, modes)));
  }

  @ParameterizedTest(name = "{0}, {1}")
  @MethodSource("cases")
  void theRecordsAreEqual(Case given, String modes) throws Exception {
    DebeziumCasesIT.compare(given, modes);
  }
}
