package io.lockstep.sink.target;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.scheduler.recovery.Failure;
import java.sql.SQLException;
import java.sql.SQLTransientConnectionException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class FailuresTest {
  @ParameterizedTest
  @CsvSource({
    "08006,Transient",
    "57P01,Transient",
    "53100,Transient",
    "25006,Transient",
    "3D000,Transient",
    "LS001,Transient",
    "23505,Rejected",
    "0A000,Rejected",
    "LS002,Rejected",
    "42501,Rejected"
  })
  void aServersErrorGoesByItsSqlState(String state, String kind) {
    assertThat(
            Failures.of(new UncheckedSqlException(new SQLException("error", state)))
                .getClass()
                .getSimpleName())
        .isEqualTo(kind);
  }

  @Test
  void aFullLockTableWouldFillAgain() {
    assertThat(
            Failures.of(
                new SQLException(
                    "out of shared memory. Hint: increase max_locks_per_transaction", "53200")))
        .isInstanceOf(Failure.Rejected.class);
  }

  @Test
  void ourOwnErrorsShowNoSqlState() {
    assertThat(Failures.of(new SQLTransientConnectionException("gone silent")))
        .isInstanceOfSatisfying(
            Failure.Transient.class,
            failure -> assertThat(failure.description()).isEqualTo("gone silent"));
    assertThat(Failures.of(new WaitingException("Kafka to answer")))
        .isEqualTo(new Failure.Waiting("Kafka to answer"));
  }
}
