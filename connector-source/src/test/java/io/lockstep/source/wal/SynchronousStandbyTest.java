package io.lockstep.source.wal;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SynchronousStandbyTest {
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      ''|NO
      replica1, "lockstep"|NO
      *|WILDCARD
      ANY 2 (a,"*")|WILDCARD
      FIRST 1 (a, *, "Lockstep Source")|NAMED
      """)
  void readsTheSettingAsTheServerDoes(String setting, SynchronousStandby expected) {
    assertThat(SynchronousStandby.of(setting, "lockstep source")).isEqualTo(expected);
  }
}
