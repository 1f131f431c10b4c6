package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.rig.Case;
import io.lockstep.rig.Script;
import io.lockstep.rig.SideBySide;
import io.lockstep.rig.TestStream;
import java.util.HashMap;
import java.util.Map;
import java.util.regex.Pattern;
import org.awaitility.core.ConditionTimeoutException;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * Stock Debezium and {@code topic.format=debezium} write the same records for some of the cases.
 * {@link DebeziumCasesLong} has them all.
 */
class DebeziumCasesIT {
  /** Debezium stops at these, and we go on. */
  private static final Pattern UNREADABLE =
      Pattern.compile(
          "(session-settings-differ|target-created-by-the-sink|topic-names-dot-versus-underscore|types-search-and-system)\\.sql");

  /**
   * Debezium's classes cannot describe one of its tables. Debezium stops whatever it is told, and
   * we pass over that table.
   */
  private static final String UNDESCRIBABLE = "identifiers-mixed-case-and-reserved.sql";

  /**
   * Debezium's classes cannot make a key of its NaN under the default modes, so both are told to
   * pass over that row.
   */
  private static final String NAN_IN_KEY = "keys-of-unusual-types.sql";

  @ParameterizedTest(name = "{0}, {1}")
  @CsvSource({
    "everyday-changes,default",
    "types-numeric-and-money,strings",
    "toast-unchanged-with-key-change,lossy",
    "types-enums,default",
    "generated-columns-stored,default",
    "partitions-row-movement,strings"
  })
  void theRecordsAreEqual(String name, String modes) throws Exception {
    compare(
        Case.in("cases")
            .filter(given -> given.file().equals(name + ".sql"))
            .findAny()
            .orElseThrow(),
        modes);
  }

  static void compare(Case given, String modes) throws Exception {
    Map<String, String> settings = new HashMap<>(SideBySide.MODES.get(modes));
    if (given.file().equals(UNDESCRIBABLE)
        || (given.file().equals(NAN_IN_KEY) && modes.equals("default"))) {
      settings.put("event.processing.failure.handling.mode", "warn");
    }
    try (SideBySide both = new SideBySide(settings)) {
      TestStream link = both.link;
      given.requireVersion(link);
      Script.run(link.source, given.get("schema"));
      Script.run(link.target, given.get("schema"));
      Script.run(link.target, given.get("target"));
      Script.run(link.source, given.get("existing"));
      boolean hasParents = !link.source.query("SELECT 1 FROM pg_inherits").isEmpty();
      both.start();
      Script.run(link.source, given.get("changes"));
      both.catchUp();
      assertThat(link.differences()).as("tables of %s that differ", given).isEmpty();
      if (UNREADABLE.matcher(given.file()).matches() || given.file().equals(UNDESCRIBABLE)) {
        link.await().until(() -> !both.stockFailure().isEmpty());
        assertThat(both.ours()).anyMatch(record -> !record.contains("zzz_last"));
        return;
      }
      try {
        // A parent's topic gets its children's rows as those are read, so their marks and order
        // differ.
        both.assertSame(
            records ->
                hasParents
                    ? records.stream()
                        .map(
                            record ->
                                record.replaceAll(
                                    "\"snapshot\":\"(first|last)\\w*", "\"snapshot\":\"true"))
                        .sorted()
                        .toList()
                    : records);
      } catch (ConditionTimeoutException e) {
        throw new AssertionError(given + ", " + modes + ": " + e.getCause().getMessage(), e);
      }
    }
  }
}
