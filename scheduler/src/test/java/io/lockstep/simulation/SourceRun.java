package io.lockstep.simulation;

import io.lockstep.protocol.Hint;
import io.lockstep.protocol.Op;
import io.lockstep.protocol.Origin;
import io.lockstep.protocol.Partition;
import io.lockstep.protocol.Position;
import io.lockstep.protocol.Receipt;
import io.lockstep.protocol.Stamp;
import io.lockstep.protocol.Stamper;
import io.lockstep.protocol.Unit;
import io.lockstep.scheduler.Change;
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
final class SourceRun {
  /** A record in Kafka: a change, a control message, or nothing but its stamp. */
  record Written(Stamp stamp, Object payload) {}

  /** Where a later run starts. */
  record Offset(long stream, Position position) {}

  static final List<Partition> PARTITIONS =
      List.of(
          new Partition("control", 0),
          new Partition("rows", 0),
          new Partition("rows", 1),
          new Partition("rows", 2));

  static final Partition HINTS = new Partition("hints", 0);
  static final List<Partition> ALL = Stream.concat(PARTITIONS.stream(), Stream.of(HINTS)).toList();

  private static final String NOTHING = "";

  private final Random random;
  private final History history;
  private final Map<Partition, List<Written>> kafka;
  private final Consumer<Offset> offsetStore;
  private final long stream;
  private final Stamper<Object> stamper;
  private final Map<Partition, ArrayDeque<Written>> unsent = new LinkedHashMap<>();
  private final Map<Partition, Long> lastOffsets = new HashMap<>();
  private final ModelForecasts forecasts;
  private Position receipted;
  private Offset flushable;
  private boolean loadIsUnannounced;

  /**
   * Resumes from an offset; or, given none, loads the source as it is after {@code committed}
   * transactions.
   */
  SourceRun(
      long run,
      Offset offset,
      int committed,
      Random random,
      History history,
      Map<Partition, List<Written>> kafka,
      Consumer<Offset> offsetStore) {
    this.random = random;
    this.history = history;
    this.kafka = kafka;
    this.offsetStore = offsetStore;
    stream = offset == null ? run : offset.stream();
    receipted = offset == null ? Position.at(History.commitLsn(committed) - 5) : offset.position();
    stamper = new Stamper<>(stream, run, receipted, this::queue);
    forecasts =
        new ModelForecasts(
            random,
            history,
            xid ->
                new Unit(
                    stream,
                    run,
                    Unit.Kind.TRANSACTION,
                    stamper.position(),
                    stamper.position(),
                    xid,
                    0),
            this::queue);
    loadIsUnannounced = true;
    Origin origin = new Origin(run, "system", 1, Map.of());
    if (offset == null) {
      unit(
          Unit.Kind.START,
          0,
          List.of(
              origin,
              History.change(Change.Kind.LOAD, History.KEYED, null, null),
              History.change(Change.Kind.LOAD, History.BAG, null, null)));
      history.states.get(committed).forEach(row -> unit(Unit.Kind.PIECE, 0, List.of(row)));
    } else if (offset.position().step() > 0
        && offset.position().step() < 1_000
        && offset.position().lsn() % History.LSN_STEP == 5) {
      loadIsUnannounced = false;
      unit(Unit.Kind.LOADED, 0, List.of(origin));
    } else {
      loadIsUnannounced = false;
      unit(Unit.Kind.HEARTBEAT, 0, List.of(origin));
    }
  }

  private void queue(Stamp stamp, Object payload) {
    Partition partition =
        payload instanceof Hint
            ? HINTS
            : PARTITIONS.get(
                payload instanceof Change change && change.kind() != Change.Kind.LOAD
                    ? 1 + random.nextInt(PARTITIONS.size() - 1)
                    : 0);
    unsent
        .computeIfAbsent(partition, unused -> new ArrayDeque<>())
        .add(new Written(stamp, payload));
  }

  private void unit(Unit.Kind kind, long lsn, List<?> payloads) {
    stamper.begin(kind, lsn, 0);
    finish(payloads);
  }

  private void finish(List<?> payloads) {
    for (Object payload : payloads) {
      stamper.add(payload, payload instanceof Change ? Op.INSERT : Op.NOTE, 0, List.of());
      if (payload instanceof Change change && change.kind() == Change.Kind.DELETE) {
        stamper.add(NOTHING, Op.EXTRA, 0, List.of());
      }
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
        unit(Unit.Kind.LOADED, 0, List.of(NOTHING));
      }
    } else if (!loadIsUnannounced
        && next < committed
        && (!unsent.isEmpty() || random.nextInt(4) > 0)) {
      forecasts.commit(next, committed);
      stamper.beginTransaction(History.commitLsn(next), next + 1L, 0);
      finish(history.transactions.get(next));
    } else {
      heartbeat(next);
    }
  }

  /** Sends news of a transaction in progress. */
  void forecast() {
    if (!loadIsUnannounced) {
      forecasts.step(history.behind(stamper.position()));
    }
  }

  /**
   * Everything is acknowledged. The offset that the receipt covers may be stored once the receipt
   * is in Kafka.
   */
  private void heartbeat(int next) {
    Receipt receipt = new Receipt(receipted, stamper.position(), Map.copyOf(lastOffsets));
    receipted = stamper.position();
    lastOffsets.clear();
    flushable = loadIsUnannounced || random.nextBoolean() ? new Offset(stream, receipted) : null;
    unit(
        Unit.Kind.HEARTBEAT,
        !loadIsUnannounced && random.nextBoolean()
            ? History.commitLsn(next) - random.nextInt(3)
            : 0,
        List.of(receipt));
  }

  /** Appends one producer batch, and now and then again, as a retry does. */
  private void send() {
    Partition partition = List.copyOf(unsent.keySet()).get(random.nextInt(unsent.size()));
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
