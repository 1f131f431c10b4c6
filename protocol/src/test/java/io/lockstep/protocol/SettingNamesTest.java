package io.lockstep.protocol;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;

class SettingNamesTest {
  private static Map<String, String> unknown(String... given) {
    return SettingNames.unknown(
        List.of(given),
        List.of("column.exclude.list", "column.include.list"),
        Pattern.compile("driver\\..+"));
  }

  @Test
  void connectsOwnAndPrefixedSettingsPass() {
    assertThat(
            unknown(
                "tasks.max",
                "transforms.a.type",
                "producer.override.acks",
                "driver.x",
                "column.include.list"))
        .isEmpty();
  }

  @Test
  void anyOtherGetsTheNearestName() {
    assertThat(
            unknown("column.exlude.list", "Column.Exclude.List", "column.exclude.list ").values())
        .hasSize(3)
        .allMatch(problem -> problem.contains("nearest is column.exclude.list."));
    assertThat(unknown("task.max").get("task.max")).contains("nearest is tasks.max.");
  }
}
