package io.lockstep.source.publish;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.ControlMessage;
import io.lockstep.protocol.ControlMessageCodec;
import io.lockstep.protocol.DeliveryWatermark;
import io.lockstep.protocol.KafkaPartition;
import io.lockstep.protocol.RecordType;
import io.lockstep.protocol.Stamp;
import io.lockstep.protocol.StampCodec;
import io.lockstep.protocol.StreamPosition;
import io.lockstep.source.config.QueueLimits;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.time.Clock;
import io.lockstep.source.wal.WalMessage;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.header.ConnectHeaders;
import org.apache.kafka.connect.source.SourceRecord;
import org.junit.jupiter.api.Test;

class PublisherTest {
  private static final SourceOffset START =
      new SourceOffset(1, 1, SourceOffset.Phase.STREAMING, StreamPosition.at(10), "7", 1, "", "s");

  private final RecordQueue queue = new RecordQueue(QueueLimits.DEFAULT);
  private final List<SourceOffset> delivered = new ArrayList<>();
  private long nanos;
  private final Publisher publisher =
      new Publisher(
          new SourceConfig(Map.of("topic.prefix", "app")),
          queue,
          START,
          delivered::add,
          new Clock(() -> nanos, () -> 0));

  private List<SourceRecord> commit(long lsn) throws InterruptedException {
    publisher.beginTransaction(new WalMessage.Begin(lsn, 0, lsn));
    publisher.add(
        new PendingRecord(
            "app.public.t", null, SchemaAndValue.NULL, SchemaAndValue.NULL, 1, null, ""),
        RecordType.INSERT,
        1,
        List.of());
    publisher.end();
    publisher.flush();
    return queue.take();
  }

  private List<SourceRecord> heartbeat() throws InterruptedException {
    publisher.heartbeat(0, SourceOffset.Phase.STREAMING, "tables");
    return queue.take();
  }

  private void acknowledge(List<SourceRecord> records, long offset) {
    records.forEach(
        record ->
            queue.acknowledge(
                record,
                new RecordMetadata(new TopicPartition(record.topic(), 0), offset, 0, 0, 0, 0)));
  }

  private static CommitUnit unit(SourceRecord record) {
    return new StampCodec()
        .read((String) record.headers().lastWithName(Stamp.HEADER).value())
        .unit();
  }

  @Test
  void unitsTileTheStream() throws InterruptedException {
    List<CommitUnit> units =
        Stream.of(commit(20), heartbeat(), commit(30))
            .map(records -> unit(records.get(0)))
            .toList();
    assertThat(units)
        .extracting(CommitUnit::from)
        .containsExactly(START.position(), units.get(0).to(), units.get(1).to());
  }

  @Test
  void theOffsetMovesOnlyOverWhatKafkaHasAcknowledgedWithNoHole() throws InterruptedException {
    List<SourceRecord> first = commit(20);
    acknowledge(heartbeat(), 0);
    acknowledge(commit(30), 5);
    assertThat(heartbeat().get(0).sourceOffset()).isEqualTo(START.toMap());
    assertThat(delivered).isEmpty();

    acknowledge(first, 4);
    SourceRecord carrier = heartbeat().get(0);
    assertThat(delivered).extracting(SourceOffset::position).containsExactly(StreamPosition.at(31));
    assertThat(carrier.sourceOffset()).isEqualTo(delivered.get(0).toMap());
    assertThat(
            ControlMessageCodec.read(
                ((Struct) carrier.value()).getString(ControlMessage.BODY_FIELD)))
        .contains(
            new DeliveryWatermark(
                START.position(),
                StreamPosition.at(31),
                Map.of(
                    new KafkaPartition("app.public.t", 0),
                    5L,
                    new KafkaPartition("app.lockstep", 0),
                    0L)));
  }

  @Test
  void aRecordThatConnectDropsStopsTheTask() throws InterruptedException {
    queue.acknowledge(commit(20).get(0), null);
    assertThatThrownBy(queue::take).hasMessageContainingAll("app.public.t", "Remove the transform");
  }

  @Test
  void aHeartbeatIsDueEachSecondAndSoonAfterTheLastCommit() throws InterruptedException {
    nanos += 999_000_000;
    assertThat(publisher.isHeartbeatDue()).isFalse();
    nanos += 1_000_000;
    assertThat(publisher.isHeartbeatDue()).isTrue();
    heartbeat();
    publisher.scheduleEarlyHeartbeat();
    assertThat(publisher.isHeartbeatDue()).isFalse();
    nanos += 20_000_000;
    assertThat(publisher.isHeartbeatDue()).isTrue();
  }

  @Test
  void theOffsetWaitsForAForeignRecordThatNoWatermarkNames() throws InterruptedException {
    var reserved = publisher.reserveForeign();
    acknowledge(commit(20), 1);
    acknowledge(heartbeat(), 2);
    assertThat(delivered).isEmpty();

    reserved.accept(
        new PendingRecord("other", null, SchemaAndValue.NULL, SchemaAndValue.NULL, 1, null, ""),
        new ConnectHeaders());
    publisher.flush();
    queue.acknowledge(queue.take().get(0), null);
    assertThat(heartbeat().get(0).value().toString())
        .contains("app.public.t")
        .doesNotContain("other");
    assertThat(delivered).hasSize(1);
  }
}
