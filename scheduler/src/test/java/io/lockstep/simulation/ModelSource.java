package io.lockstep.simulation;

import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.DeliveryWatermark;
import io.lockstep.protocol.KafkaPartition;
import io.lockstep.protocol.RecordType;
import io.lockstep.protocol.ServerIdentity;
import io.lockstep.protocol.Stamp;
import io.lockstep.protocol.Stamper;
import io.lockstep.protocol.StreamPosition;
import io.lockstep.protocol.speculation.SpeculativeMessage;
import io.lockstep.scheduler.batch.Change;
import io.lockstep.scheduler.batch.RowChange;
import io.lockstep.scheduler.batch.TableChange;
import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Consumer;
import java.util.stream.Stream;

/**
 * One start of the source task, with the real stamper. Its records reach each partition in order,
 * but at any time or never.
 */
final class ModelSource {
  /** A record in Kafka: a change, a control message, or nothing but its stamp. */
  record Written(Stamp stamp, Object payload) {}

  /** Where a later run starts. */
  record Offset(long generation, StreamPosition position) {}

  static final List<KafkaPartition> PARTITIONS =
      List.of(
          new KafkaPartition("control", 0),
          new KafkaPartition("rows", 0),
          new KafkaPartition("rows", 1),
          new KafkaPartition("rows", 2));

  static final KafkaPartition HINTS = new KafkaPartition("hints", 0);
  static final List<KafkaPartition> ALL =
      Stream.concat(PARTITIONS.stream(), Stream.of(HINTS)).toList();

  private static final String NOTHING = "";

  private final Random random;
  private final History history;
  private final Map<KafkaPartition, List<Written>> kafka;
  private final Consumer<Offset> offsetStore;
  private final long generation;
  private final Stamper<Object> stamper;
  private final Map<KafkaPartition, ArrayDeque<Written>> unsent = new LinkedHashMap<>();
  private final Map<KafkaPartition, Long> lastOffsets = new HashMap<>();
  private final ModelSpeculationSender speculation;
  private StreamPosition delivered;
  private Offset flushable;
  private boolean loadIsUnannounced;

  /**
   * Resumes from an offset; or, given none, loads the source as it is after {@code committed}
   * transactions.
   */
  ModelSource(
      long epoch,
      Offset offset,
      int committed,
      Random random,
      History history,
      Map<KafkaPartition, List<Written>> kafka,
      Consumer<Offset> offsetStore) {
    this.random = random;
    this.history = history;
    this.kafka = kafka;
    this.offsetStore = offsetStore;
    generation = offset == null ? epoch : offset.generation();
    delivered =
        offset == null ? StreamPosition.at(History.commitLsn(committed) - 5) : offset.position();
    stamper = new Stamper<>(generation, epoch, delivered, this::queue);
    speculation =
        new ModelSpeculationSender(
            random,
            history,
            xid ->
                new CommitUnit(
                    generation,
                    epoch,
                    CommitUnit.Kind.TRANSACTION,
                    stamper.position(),
                    stamper.position(),
                    xid,
                    0),
            this::queue);
    loadIsUnannounced = true;
    ServerIdentity server = new ServerIdentity(epoch, "system", 1, Map.of());
    if (offset == null) {
      unit(
          CommitUnit.Kind.START,
          0,
          List.of(
              server,
              new TableChange(null, TableChange.Kind.LOAD, History.KEYED),
              new TableChange(null, TableChange.Kind.LOAD, History.BAG)));
      history
          .states
          .get(committed)
          .forEach(row -> unit(CommitUnit.Kind.SNAPSHOT_CHUNK, 0, List.of(row)));
    } else if (offset.position().sequence() > 0
        && offset.position().sequence() < 1_000
        && offset.position().lsn() % History.LSN_STEP == 5) {
      loadIsUnannounced = false;
      unit(CommitUnit.Kind.LOADED, 0, List.of(server));
    } else {
      loadIsUnannounced = false;
      unit(CommitUnit.Kind.HEARTBEAT, 0, List.of(server));
    }
  }

  private void queue(Stamp stamp, Object payload) {
    KafkaPartition partition =
        payload instanceof SpeculativeMessage
            ? HINTS
            : PARTITIONS.get(
                payload instanceof Change change && change.kind() != TableChange.Kind.LOAD
                    ? 1 + random.nextInt(PARTITIONS.size() - 1)
                    : 0);
    unsent
        .computeIfAbsent(partition, unused -> new ArrayDeque<>())
        .add(new Written(stamp, payload));
  }

  private void unit(CommitUnit.Kind kind, long lsn, List<?> payloads) {
    stamper.begin(kind, lsn, 0);
    finish(payloads);
  }

  private void finish(List<?> payloads) {
    for (Object payload : payloads) {
      stamper.add(
          payload, payload instanceof Change ? RecordType.INSERT : RecordType.NOTE, 0, List.of());
      if (payload instanceof Change change && change.kind() == RowChange.Kind.DELETE) {
        stamper.add(NOTHING, RecordType.EXTRA, 0, List.of());
      }
    }
    if (!loadIsUnannounced && history.isHeldAfter(history.behind(stamper.unit().to()))) {
      stamper.add(NOTHING, RecordType.HOLD, 0, List.of());
    }
    stamper.end();
  }

  /** Does the next thing, given how many transactions the source has committed by now. */
  void step(int committed) {
    int next = history.behind(stamper.position());
    if (!unsent.isEmpty() && (loadIsUnannounced || next >= committed || random.nextInt(3) > 0)) {
      send();
    } else if (flushable != null && unsent.isEmpty()) {
      offsetStore.accept(flushable);
      flushable = null;
      if (loadIsUnannounced) {
        loadIsUnannounced = false;
        unit(CommitUnit.Kind.LOADED, 0, List.of(NOTHING));
      }
    } else if (!loadIsUnannounced
        && next < committed
        && (!unsent.isEmpty() || random.nextInt(4) > 0)) {
      speculation.commit(next, committed);
      stamper.beginTransaction(History.commitLsn(next), next + 1L, 0);
      finish(history.transactions.get(next));
    } else {
      heartbeat(next);
    }
  }

  /** Sends news of a transaction in progress. */
  void forecast() {
    if (!loadIsUnannounced) {
      speculation.step(history.behind(stamper.position()));
    }
  }

  /**
   * Everything is acknowledged. The offset that the watermark covers may be stored once the
   * watermark is in Kafka.
   */
  private void heartbeat(int next) {
    DeliveryWatermark watermark =
        new DeliveryWatermark(delivered, stamper.position(), Map.copyOf(lastOffsets));
    delivered = stamper.position();
    lastOffsets.clear();
    flushable =
        loadIsUnannounced || random.nextBoolean() ? new Offset(generation, delivered) : null;
    unit(
        CommitUnit.Kind.HEARTBEAT,
        !loadIsUnannounced && random.nextBoolean()
            ? History.commitLsn(next) - random.nextInt(3)
            : 0,
        List.of(watermark));
  }

  /** Appends one producer batch, and now and then again, as a retry does. */
  private void send() {
    KafkaPartition partition = List.copyOf(unsent.keySet()).get(random.nextInt(unsent.size()));
    ArrayDeque<Written> queue = unsent.get(partition);
    List<Written> batch =
        Stream.generate(queue::remove)
            .limit(Math.min(queue.size(), 1 + random.nextInt(20)))
            .toList();
    for (int copies = random.nextInt(15) == 0 ? 2 : 1; copies > 0; copies--) {
      kafka.get(partition).addAll(batch);
    }
    if (!partition.equals(HINTS)) {
      lastOffsets.put(partition, kafka.get(partition).size() - 1L);
    }
    if (queue.isEmpty()) {
      unsent.remove(partition);
    }
  }
}
