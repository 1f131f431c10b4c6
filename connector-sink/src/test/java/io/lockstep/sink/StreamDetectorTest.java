package io.lockstep.sink;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.ControlMessage;
import io.lockstep.protocol.RecordType;
import io.lockstep.protocol.Stamp;
import io.lockstep.protocol.StampCodec;
import io.lockstep.protocol.StreamPosition;
import io.lockstep.sink.config.SinkConfig;
import java.util.List;
import java.util.Map;
import org.apache.kafka.connect.sink.SinkRecord;
import org.junit.jupiter.api.Test;

class StreamDetectorTest {
  private final StreamDetector detector =
      new StreamDetector(
          SinkConfig.of(
              Map.of(
                  "name",
                  "sink",
                  "connection.url",
                  "jdbc:postgresql://target/app",
                  "topics.regex",
                  "app.*")));

  private static SinkRecord record(String stamp) {
    SinkRecord record =
        new SinkRecord(
            "app.lockstep", 0, null, null, null, Map.of(ControlMessage.NAME_FIELD, "app"), 0);
    record.headers().addString(Stamp.HEADER, stamp);
    return record;
  }

  @Test
  void anUnreadableRecordThatComesFirstDoesNotKeepThePipelineFromStarting() {
    CommitUnit unit =
        new CommitUnit(
            1, 1, CommitUnit.Kind.HEARTBEAT, StreamPosition.at(1), StreamPosition.at(2), 0, 0);
    SinkRecord sound =
        record(new StampCodec().write(new Stamp(unit, 0, true, RecordType.NOTE, 0, List.of())));
    assertThat(detector.among(List.of(record("L2.later")), true, 0)).isNull();
    assertThat(detector.among(List.of(record("L2.later"), sound), true, 1_000))
        .isEqualTo(new StreamDetector.Stream("app", false));
  }

  @Test
  void itStopsTheTaskIfNoOtherNamesTheStream() {
    assertThat(detector.among(List.of(record("L2.later")), true, 0)).isNull();
    assertThatThrownBy(() -> detector.among(List.of(), true, 60_000))
        .hasMessageEndingWith(
            "Upgrade the sink plugin to the source's release. Then restart the task.");
  }
}
