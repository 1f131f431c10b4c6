package io.lockstep.sink;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.lockstep.protocol.Message;
import io.lockstep.protocol.Op;
import io.lockstep.protocol.Position;
import io.lockstep.protocol.Stamp;
import io.lockstep.protocol.StampCodec;
import io.lockstep.protocol.Unit;
import io.lockstep.sink.config.SinkConfig;
import java.util.List;
import java.util.Map;
import org.apache.kafka.connect.sink.SinkRecord;
import org.junit.jupiter.api.Test;

class WriterSearchTest {
  private final WriterSearch search =
      new WriterSearch(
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
        new SinkRecord("app.lockstep", 0, null, null, null, Map.of(Message.NAME_FIELD, "app"), 0);
    record.headers().addString(Stamp.HEADER, stamp);
    return record;
  }

  @Test
  void anUnreadableRecordThatComesFirstDoesNotKeepThePipelineFromStarting() {
    Unit unit = new Unit(1, 1, Unit.Kind.HEARTBEAT, Position.at(1), Position.at(2), 0, 0);
    SinkRecord sound =
        record(new StampCodec().write(new Stamp(unit, 0, true, Op.NOTE, 0, List.of())));
    assertThat(search.among(List.of(record("L2.later")), 0)).isNull();
    assertThat(search.among(List.of(record("L2.later"), sound), 1_000))
        .isEqualTo(new Pipeline.Writer("app", false));
  }

  @Test
  void itStopsTheTaskIfNoOtherNamesTheStream() {
    assertThat(search.among(List.of(record("L2.later")), 0)).isNull();
    assertThatThrownBy(() -> search.among(List.of(), 60_000))
        .hasMessageEndingWith(
            "Upgrade the sink plugin to the source's release. Then restart the task.");
  }
}
