package io.lockstep.postgres.trigger;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class SchemaLogTest {
  @Test
  void aSlotsSnapshotWhoseXminIsPastItsXmaxSeesAllBeforeItsXmin() {
    assertThat(SchemaLog.parsable("2362:2358:")).isEqualTo("2362:2362:");
    assertThat(SchemaLog.parsable("2358:2362:2358,2360")).isEqualTo("2358:2362:2358,2360");
  }
}
