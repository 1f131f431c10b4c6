package io.lockstep.scheduler;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.protocol.Column;
import io.lockstep.protocol.Cursor;
import io.lockstep.protocol.Name;
import io.lockstep.protocol.Position;
import io.lockstep.protocol.Shape;
import io.lockstep.protocol.Unit;
import io.lockstep.protocol.regroup.Chunk;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class SchedulerTest {
  private static final Column.Type TEXT = new Column.Type(new Name("pg_catalog", "text"), -1);
  private static final Table TABLE =
      new Table(
          new Shape(
              new Name("public", "t"),
              List.of(new Column("id", "id", TEXT, TEXT, true, false, false, null)),
              Shape.Identity.KEY,
              List.of(0),
              false,
              List.of(),
              List.of()));

  private Scheduler scheduler = new Scheduler(4, 1 << 20, Caution.NONE);
  private Cursor cursor = new Cursor(1, 1, Position.ZERO, false);

  private void offer(Change.Kind kind, String... ids) {
    Unit unit =
        new Unit(
            1,
            1,
            Unit.Kind.TRANSACTION,
            cursor.position(),
            Position.at(cursor.position().lsn() + 1),
            1,
            0);
    List<Change> changes =
        Arrays.stream(ids)
            .map(id -> new Row(new String[] {id}, List.of()))
            .map(row -> new Change(unit, kind, TABLE, row, row))
            .toList();
    scheduler.offer(Work.of(new Chunk<>(unit, cursor, List.of(), 100, true, true), changes, 100));
    cursor = cursor.after(unit);
  }

  private static List<String> ids(List<Step> steps) {
    return steps.stream()
        .flatMap(step -> step.changes().stream())
        .map(change -> change.newRow().get(0))
        .toList();
  }

  @Test
  void onlyTheRowsThatAnUncommittedBatchTouchesWait() {
    offer(Change.Kind.UPDATE, "a", "b");
    Batch first = scheduler.next(0);
    offer(Change.Kind.UPDATE, "b", "c");
    Batch second = scheduler.next(0);
    assertThat(ids(second.early())).containsExactly("c");
    assertThat(ids(second.late())).containsExactly("b");
    assertThat(second.worker()).isNotEqualTo(first.worker());

    scheduler.finished(first, 1, false);
    offer(Change.Kind.UPDATE, "a", "c");
    assertThat(ids(scheduler.next(0).early())).containsExactly("a");
  }

  @Test
  void nothingPassesABarrier() {
    offer(Change.Kind.TRUNCATE, "a");
    Batch barrier = scheduler.next(0);
    offer(Change.Kind.UPDATE, "b");
    assertThat(scheduler.next(0)).isNull();
    scheduler.finished(barrier, 1, false);
    assertThat(scheduler.next(0)).isNotNull();
  }

  @Test
  void aSuspectUnitHasATransactionOfItsOwn() {
    scheduler =
        new Scheduler(
            4,
            1 << 20,
            new Caution(new Cursor(1, 1, Position.at(5), false), Long.MIN_VALUE, Position.at(3)));
    List.of("a", "b", "c", "d", "e").forEach(id -> offer(Change.Kind.UPDATE, id));
    List<Long> ends = new ArrayList<>();
    for (Batch batch = scheduler.next(0); batch != null; batch = scheduler.next(0)) {
      assertThat(batch.inOrder()).isTrue();
      ends.add(batch.to().position().lsn());
      scheduler.finished(batch, 1, false);
    }
    assertThat(ends).containsExactly(2L, 3L, 5L);
  }

  @Test
  void aLoadsRowsNeverCollapseWithATransactions() {
    cursor = new Cursor(1, 1, Position.ZERO, true);
    offer(Change.Kind.INSERT, "a");
    offer(Change.Kind.DELETE, "a");
    assertThat(scheduler.next(0).changes())
        .extracting(Change::kind)
        .containsExactly(Change.Kind.INSERT);
  }

  @Test
  void aBacklogKeepsEveryConnectionBusy() {
    IntStream.range(0, 1_000).forEach(id -> offer(Change.Kind.UPDATE, Integer.toString(id)));
    assertThat(
            Stream.generate(() -> scheduler.next(0)).takeWhile(Objects::nonNull).map(Batch::worker))
        .containsExactlyInAnyOrder(0, 1, 2, 3);
  }
}
