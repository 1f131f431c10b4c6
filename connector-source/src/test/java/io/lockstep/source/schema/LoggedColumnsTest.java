package io.lockstep.source.schema;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Map;
import org.junit.jupiter.api.Test;

class LoggedColumnsTest {
  private static final LoggedColumns FIRST = LoggedColumns.of(Map.of(1, "id", 2, "a"));

  @Test
  void aRenameIsToldFromADropAndAnAdd() {
    assertThat(FIRST.isRenamedIn(LoggedColumns.of(Map.of(1, "id", 2, "b")))).isTrue();
    assertThat(FIRST.isRenamedIn(LoggedColumns.of(Map.of(1, "id", 3, "b")))).isFalse();
  }

  @Test
  void aDroppedColumnsNameIsRememberedThroughARestart() {
    LoggedColumns dropped =
        LoggedColumns.read(FIRST.followedBy(LoggedColumns.of(Map.of(1, "id"))).write());
    assertThat(dropped.hasSameNames(LoggedColumns.of(Map.of(1, "id")))).isTrue();
    assertThat(dropped.isReplacedIn(LoggedColumns.of(Map.of(1, "id", 3, "a")))).isTrue();
    assertThat(dropped.isReplacedIn(LoggedColumns.of(Map.of(1, "id", 3, "b")))).isFalse();
  }
}
