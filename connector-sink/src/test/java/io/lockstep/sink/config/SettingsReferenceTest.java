package io.lockstep.sink.config;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.kafka.common.config.ConfigDef;
import org.junit.jupiter.api.Test;

class SettingsReferenceTest {
  private static final Path PAGE = Path.of("../docs/configuration.md");
  private static final Pattern GENERATED =
      Pattern.compile("(?s)(?<=-Dwrite\\.docs -->\n).*?(?=<!-- End)");

  @Test
  void theManualHasEverySettingAsItIsDefined() throws IOException {
    String table =
        SinkConfigDef.definition().configKeys().values().stream()
            .map(
                key ->
                    "| `" + key.name + "` | " + defaultOf(key) + " | " + key.documentation + " |\n")
            .collect(joining("", "\n| Setting | Default | Meaning |\n|---|---|---|\n", "\n"));
    String expected =
        GENERATED.matcher(Files.readString(PAGE)).replaceFirst(Matcher.quoteReplacement(table));
    if (System.getProperty("write.docs") != null) {
      Files.writeString(PAGE, expected);
    }
    assertThat(Files.readString(PAGE))
        .as("Run with -Dwrite.docs")
        .contains(table)
        .isEqualTo(expected);
  }

  private static String defaultOf(ConfigDef.ConfigKey key) {
    return !key.hasDefault()
        ? "Required"
        : key.defaultValue == null || key.defaultValue.equals("")
            ? ""
            : "`" + key.defaultValue + "`";
  }
}
