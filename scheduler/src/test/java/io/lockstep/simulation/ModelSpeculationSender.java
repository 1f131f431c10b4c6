package io.lockstep.simulation;

import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.RecordType;
import io.lockstep.protocol.RowEvent;
import io.lockstep.protocol.Stamp;
import io.lockstep.protocol.StreamPosition;
import io.lockstep.protocol.speculation.SpeculativeMessage;
import io.lockstep.protocol.speculation.SpeculativeMessageCodec;
import io.lockstep.scheduler.batch.Change;
import io.lockstep.scheduler.batch.RowChange;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.BiConsumer;
import java.util.function.Function;

/**
 * One run's speculative messages. They begin earlier than a real source's could, with no regard for
 * the rows that other transactions still have to write; some are rolled back, some are for
 * transactions that abort, and some are lost.
 */
final class ModelSpeculationSender {
  private static final int NEVER_COMMITS = 1_000;

  private static final class Forecast {
    int rowsSent;
    int depth;
    long ordinal;
  }

  private final Random random;
  private final History history;
  private final Function<Long, CommitUnit> inProgress;
  private final BiConsumer<Stamp, Object> out;
  private final Map<Integer, Forecast> byTransaction = new HashMap<>();

  ModelSpeculationSender(
      Random random,
      History history,
      Function<Long, CommitUnit> inProgress,
      BiConsumer<Stamp, Object> out) {
    this.random = random;
    this.history = history;
    this.inProgress = inProgress;
    this.out = out;
  }

  /** Says a little more of one of the transactions from {@code next} on. */
  void step(int next) {
    int index = next + random.nextInt(3);
    if (index >= history.transactions.size() || !maySendAhead(index)) {
      return;
    }
    int transaction = index + (random.nextInt(8) == 0 ? NEVER_COMMITS : 0);
    Forecast forecast = byTransaction.computeIfAbsent(transaction, unused -> new Forecast());
    CommitUnit unit = inProgress.apply(transaction + 1L);
    if (transaction != index && forecast.ordinal > 0) {
      send(unit, forecast, new SpeculativeMessage.Abort());
    } else if (random.nextInt(4) == 0) {
      Change undone = History.change(History.BAG, null, History.row("undone"));
      send(
          unit,
          forecast,
          new SpeculativeMessage.Rows(
              List.of(), List.of(ModelSpeculativeTransaction.row(undone, forecast.depth + 1))));
      send(unit, forecast, new SpeculativeMessage.Rollback(forecast.depth));
    } else {
      forecast.depth += random.nextInt(2);
      sendRows(unit, forecast, history.transactions.get(index), 1 + random.nextInt(9));
    }
  }

  private void sendRows(CommitUnit unit, Forecast forecast, List<Change> changes, int most) {
    List<SpeculativeMessage.Nested> rows =
        changes.stream()
            .skip(forecast.rowsSent)
            .limit(most)
            .map(change -> ModelSpeculativeTransaction.row(change, forecast.depth))
            .toList();
    forecast.rowsSent += rows.size();
    if (!rows.isEmpty()) {
      send(unit, forecast, new SpeculativeMessage.Rows(List.of(), rows));
    }
  }

  /**
   * Ends a transaction's speculative messages, if it has any, and early copies some of those that
   * have committed after it.
   */
  void commit(int transaction, int committed) {
    Forecast forecast = byTransaction.remove(transaction);
    if (forecast != null) {
      CommitUnit unit = inProgress.apply(transaction + 1L);
      List<Change> changes = history.transactions.get(transaction);
      sendRows(unit, forecast, changes, changes.size());
      send(
          committed(unit, unit.from(), transaction),
          forecast,
          new SpeculativeMessage.Commit(changes.size()));
      int end = Math.min(committed, transaction + random.nextInt(8));
      for (int next = transaction + 1; next < end && maySendAhead(next); next++) {
        List<RowEvent> rows =
            history.transactions.get(next).stream()
                .map(change -> ModelSpeculativeTransaction.row(change, 0).event())
                .toList();
        send(
            committed(unit, StreamPosition.at(History.commitLsn(next - 1) + 1), next),
            new Forecast(),
            new SpeculativeMessage.EarlyCopy(List.of(), rows));
      }
    }
  }

  private static CommitUnit committed(CommitUnit any, StreamPosition from, int transaction) {
    return new CommitUnit(
        any.generation(),
        any.epoch(),
        any.kind(),
        from,
        StreamPosition.at(History.commitLsn(transaction) + 1),
        transaction + 1L,
        0);
  }

  private boolean maySendAhead(int transaction) {
    return !history.isHeldAfter(transaction)
        && !history.isHeldAfter(transaction + 1)
        && history.transactions.get(transaction).stream().allMatch(RowChange.class::isInstance);
  }

  private void send(CommitUnit unit, Forecast forecast, SpeculativeMessage message) {
    Stamp stamp = new Stamp(unit, forecast.ordinal++, false, RecordType.EXTRA, 0, List.of());
    if (random.nextInt(25) > 0) {
      out.accept(stamp, SpeculativeMessageCodec.read(SpeculativeMessageCodec.write(message)));
    }
  }
}
