package io.lockstep.sink;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.StreamPosition;
import io.lockstep.scheduler.batch.RowChange;
import io.lockstep.scheduler.batch.TableChange;
import io.lockstep.sink.apply.ConflictKind;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.metrics.Stage;
import io.lockstep.sink.target.CannotApplyException;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/**
 * Users' configs, queries, dashboards and scripts hold these names, which the code derives from its
 * own.
 */
class PublicNamesTest {
  @Test
  void valuesOfSettings() {
    assertThat(SinkConfig.Losses.values()).extracting(Enum::name).contains("REFUSE", "ACCEPT");
    assertThat(SinkConfig.StartFrom.values()).extracting(Enum::name).contains("BEGINNING", "GROUP");
    assertThat(SinkConfig.BinaryMode.values())
        .extracting(Enum::name)
        .contains("BYTES", "BASE64", "BASE64_URL_SAFE", "HEX");
    assertThat(SinkConfig.Evolution.values())
        .extracting(Enum::name)
        .contains("BASIC", "NONE", "FULL");
    assertThat(SinkConfig.ExistingRows.values())
        .extracting(Enum::name)
        .contains("FAIL", "REPLACE", "MERGE");
    assertThat(SinkConfig.ConflictPolicy.values())
        .extracting(Enum::name)
        .contains("FAIL", "SOURCE_WINS", "TARGET_WINS", "LATEST_WINS");
    assertThat(SinkConfig.Unstamped.values()).extracting(Enum::name).contains("FAIL", "IGNORE");
  }

  @Test
  void stagesInMetrics() {
    assertThat(Stage.values())
        .extracting(Enum::name)
        .contains("CAPTURE", "REGROUP", "CONNECTION_WAIT", "APPLY", "TURN_WAIT", "COMMIT");
  }

  @Test
  void kindsAndOperationsInTheConflictLog() {
    assertThat(ConflictKind.labels())
        .contains(
            "insert_exists",
            "update_exists",
            "update_missing",
            "delete_missing",
            "update_origin_differs",
            "delete_origin_differs",
            "insert_deleted",
            "skipped");
    assertThat(
            Stream.<Enum<?>>concat(
                Stream.of(RowChange.Kind.values()), Stream.of(TableChange.Kind.values())))
        .extracting(Enum::name)
        .contains("INSERT", "UPDATE", "DELETE", "TRUNCATE", "LOAD", "DESCRIBE", "DETACH");
  }

  /** {@code lockstep skip} reads the LSN out of this text. */
  @Test
  void theAdviceToSkip() {
    CommitUnit unit =
        new CommitUnit(
            2, 2, CommitUnit.Kind.TRANSACTION, StreamPosition.ZERO, StreamPosition.at(0x2B), 7, 0);
    assertThat(CannotApplyException.skipHint(unit)).contains("skip.transactions=0/2A");
  }
}
