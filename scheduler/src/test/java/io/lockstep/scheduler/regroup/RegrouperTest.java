package io.lockstep.scheduler.regroup;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.ControlMessageCodec;
import io.lockstep.protocol.DeliveryWatermark;
import io.lockstep.protocol.KafkaPartition;
import io.lockstep.protocol.RecordType;
import io.lockstep.protocol.ServerIdentity;
import io.lockstep.protocol.Stamp;
import io.lockstep.protocol.Stamper;
import io.lockstep.protocol.StreamPosition;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class RegrouperTest {
  private static final ApplyProgress START = new ApplyProgress(1, 1, StreamPosition.at(1), false);
  private static final KafkaPartition CONTROL = new KafkaPartition("control", 0);

  private final Map<KafkaPartition, ArrayDeque<StampedRecord>> logs = new LinkedHashMap<>();
  private Regrouper regrouper = startingAt(START);
  private final Stamper<String> stamper =
      new Stamper<>(
          1,
          1,
          START.position(),
          (stamp, row) -> {
            KafkaPartition partition = new KafkaPartition("rows", Math.floorMod(row.hashCode(), 4));
            ArrayDeque<StampedRecord> log =
                logs.computeIfAbsent(partition, unused -> new ArrayDeque<>());
            log.add(new StampedRecord(partition, log.size(), 0, stamp, row, 10));
          });

  private static Regrouper startingAt(ApplyProgress progress) {
    return new Regrouper(
        new Checkpoint(progress, Map.of()),
        new StreamMetadata(
            Stream.of(1, 2, 3)
                .map(
                    epoch ->
                        ControlMessageCodec.write(new ServerIdentity(epoch, "system", 1, Map.of())))
                .toList()),
        1 << 20,
        false);
  }

  private void commit(long lsn, List<String> rows) {
    stamper.beginTransaction(lsn, lsn, 0);
    rows.forEach(row -> stamper.add(row, RecordType.INSERT, 0, List.of()));
    stamper.end();
  }

  private List<List<String>> released() {
    return Stream.generate(regrouper::poll)
        .takeWhile(Objects::nonNull)
        .map(
            chunk ->
                chunk.payloads().stream()
                    .map(record -> (String) ((StampedRecord) record).value())
                    .toList())
        .toList();
  }

  @ParameterizedTest
  @ValueSource(longs = {1, 2, 3, 4, 5})
  void anyInterleavingGivesBackTheTransactions(long seed) {
    Random random = new Random(seed);
    List<List<String>> transactions =
        IntStream.range(0, 500)
            .mapToObj(
                unused -> random.ints(1 + random.nextInt(6)).mapToObj(Integer::toString).toList())
            .toList();
    IntStream.range(0, transactions.size())
        .forEach(i -> commit(10L * (i + 1), transactions.get(i)));
    List<List<String>> out = new ArrayList<>();
    while (!logs.isEmpty()) {
      regrouper.offer(List.copyOf(logs.values()).get(random.nextInt(logs.size())).remove());
      logs.values().removeIf(ArrayDeque::isEmpty);
      out.addAll(released());
    }
    assertThat(out).isEqualTo(transactions);
  }

  @Test
  void aSlowPartitionIsNeverALossButOneThatWasReadPastIs() {
    commit(10, List.of("a", "b"));
    StampedRecord missing = logs.get(new KafkaPartition("rows", 2)).remove();
    logs.values().forEach(log -> log.forEach(regrouper::offer));
    regrouper.offer(
        missing.stamp().unit(),
        new DeliveryWatermark(
            START.position(), stamper.position(), Map.of(missing.partition(), missing.offset())));
    regrouper.passed(CONTROL, 1);
    for (long hour = 0; hour < 100; hour++) {
      assertThat(regrouper.controlFlow(hour * 3_600_000).paused()).isEmpty();
    }
    assertThat(released()).isEmpty();
    assertThat(regrouper.awaited()).containsExactly(missing.partition());

    regrouper.passed(missing.partition(), missing.offset() + 1);
    assertThatThrownBy(() -> regrouper.controlFlow(Long.MAX_VALUE / 2))
        .isInstanceOf(BrokenStreamException.class)
        .hasMessageContaining("record 2 of transaction 0/A");
  }

  private void offer(long epoch, long from, long to) {
    CommitUnit unit =
        new CommitUnit(
            1,
            epoch,
            CommitUnit.Kind.TRANSACTION,
            StreamPosition.at(from),
            StreamPosition.at(to),
            1,
            0);
    regrouper.offer(
        new StampedRecord(
            new KafkaPartition("rows", (int) epoch),
            to,
            0,
            new Stamp(unit, 0, true, RecordType.INSERT, 0, List.of()),
            to + " of epoch " + epoch,
            10));
  }

  @Test
  void anOvertakenEpochSuppliesAUnitOnlyAfterALongStall() {
    offer(2, 1, 10);
    assertThat(released()).containsExactly(List.of("10 of epoch 2"));
    offer(1, 1, 10);
    offer(1, 10, 20);
    offer(1, 20, 30);
    offer(1, 30, 40);
    for (long second = 0; second < 20; second++) {
      regrouper.controlFlow(second * 1_000);
      assertThat(released()).isEmpty();
    }
    offer(2, 10, 20);
    assertThat(released()).containsExactly(List.of("20 of epoch 2"));
    regrouper.controlFlow(20_000);
    regrouper.controlFlow(21_000);
    regrouper.controlFlow(60_000);
    assertThat(released()).containsExactly(List.of("30 of epoch 1"), List.of("40 of epoch 1"));
  }

  private void offer(long epoch, CommitUnit.Kind kind, StreamPosition from, StreamPosition to) {
    KafkaPartition partition = new KafkaPartition("rows", (int) epoch);
    regrouper.offer(
        new StampedRecord(
            partition,
            regrouper.resumeAt(partition),
            0,
            new Stamp(
                new CommitUnit(1, epoch, kind, from, to, 0, 0),
                0,
                true,
                RecordType.NOTE,
                0,
                List.of()),
            kind + " of epoch " + epoch,
            10));
  }

  /**
   * The second epoch leaves out the rows that have changed, so only its own catch-up completes the
   * load.
   */
  @Test
  void aLoadThatWasTakenOverIsFinishedOnlyByACatchUp() {
    StreamPosition half = StreamPosition.inLoad(1, 0.5);
    StreamPosition whole = StreamPosition.inLoad(1, 1);
    regrouper = startingAt(new ApplyProgress(1, 1, half, true));
    offer(2, CommitUnit.Kind.SNAPSHOT_CHUNK, half, whole);
    assertThat(released()).containsExactly(List.of("SNAPSHOT_CHUNK of epoch 2"));
    offer(1, CommitUnit.Kind.LOADED, whole, whole.nextSequence());
    offer(3, CommitUnit.Kind.TRANSACTION, whole, StreamPosition.at(9));
    assertThat(released()).isEmpty();
    offer(2, CommitUnit.Kind.CATCH_UP, whole, StreamPosition.inLoad(5, 1));
    assertThat(released()).containsExactly(List.of("CATCH_UP of epoch 2"));
  }
}
