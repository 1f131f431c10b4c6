package io.lockstep.source.config;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import io.debezium.connector.postgresql.PostgresConnectorConfig;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;

class DebeziumSettingsTest {
  private static final Path PAGE = Path.of("../docs/configuration.md");
  private static final Pattern GENERATED =
      Pattern.compile("(?s)(?<=<!-- Made from DebeziumSettings).*(?=<!-- End of Debezium's)");
  private static final Map<String, String> STOCK =
      Map.of(
          "connector.class",
          "io.debezium.connector.postgresql.PostgresConnector",
          "topic.prefix",
          "app",
          "database.hostname",
          "h",
          "database.user",
          "u",
          "database.dbname",
          "d",
          "plugin.name",
          "pgoutput",
          "snapshot.fetch.size",
          "10",
          "topic.creation.default.cleanup.policy",
          "compact",
          "converters",
          "x",
          "x.type",
          "a.B");

  @Test
  void everyListedSettingIsHonouredOrRefused() {
    assertThat(PostgresConnectorConfig.configDef().names())
        .allSatisfy(name -> assertThat(DebeziumSettings.groupOf(name)).as(name).isPresent());
  }

  @Test
  void noSettingOfTheManualIsCalledUnknown() {
    for (DebeziumSettings.Group group : DebeziumSettings.GROUPS) {
      assertThat(group.keys())
          .filteredOn(key -> !key.endsWith("*"))
          .allSatisfy(key -> assertThat(SourceConfigValidator.unknown(Map.of(key, "x"))).isEmpty());
    }
  }

  @Test
  void theManualSaysWhich() throws IOException {
    String table =
        DebeziumSettings.GROUPS.stream()
            .map(
                group ->
                    "| `"
                        + String.join("`, `", group.keys())
                        + "` | "
                        + (group.use().label + ". " + group.reason()).strip()
                        + " |\n")
            .collect(
                joining(
                    "",
                    ".java by: mvn test -pl connector-source -am -Dwrite.docs -->\n\n| Settings | Here |\n|---|---|\n",
                    "\n"));
    if (System.getProperty("write.docs") != null) {
      Files.writeString(
          PAGE,
          GENERATED.matcher(Files.readString(PAGE)).replaceFirst(Matcher.quoteReplacement(table)));
    }
    assertThat(Files.readString(PAGE)).as("Run with -Dwrite.docs").contains(table);
  }

  @Test
  void aConfigThatIsTakenOverIsValidAndGoesBackWithoutOurSettings() {
    Map<String, String> ours = DebeziumHandOver.fromDebezium(STOCK);
    SourceConfigValidator.of(ours).throwIfAny();
    assertThat(ours)
        .containsEntry("topic.creation.default.cleanup.policy", "compact")
        .doesNotContainKey("snapshot.fetch.size");
    Map<String, String> back = DebeziumHandOver.toDebezium(ours);
    assertThat(back)
        .containsEntry("connector.class", STOCK.get("connector.class"))
        .doesNotContainKey("topic.format");
    assertThat(DebeziumHandOver.toDebezium(DebeziumHandOver.fromDebezium(back))).isEqualTo(back);
  }

  @Test
  void onlyAnUnfinishedInitialSnapshotCounts() {
    assertThat(
            DebeziumHandOver.isInSnapshot(
                Map.of("snapshot", "INITIAL", "snapshot_completed", false)))
        .isTrue();
    assertThat(
            DebeziumHandOver.isInSnapshot(Map.of("snapshot", true, "last_snapshot_record", true)))
        .isFalse();
    assertThat(DebeziumHandOver.isInSnapshot(Map.of("lsn", 1))).isFalse();
  }
}
