package io.lockstep.scheduler.batch;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.Column;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.Row;
import io.lockstep.protocol.StreamPosition;
import io.lockstep.protocol.TableSchema;
import io.lockstep.scheduler.regroup.Chunk;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class SchedulerTest {
  private static final Column.Type TEXT =
      new Column.Type(new QualifiedName("pg_catalog", "text"), -1);
  private static final KeyedTable TABLE =
      new KeyedTable(
          new TableSchema(
              new QualifiedName("public", "t"),
              List.of(new Column("id", "id", TEXT, TEXT, true, false, false, null)),
              TableSchema.Identity.KEY,
              List.of(0),
              false,
              List.of(),
              List.of()));

  private Scheduler scheduler = new Scheduler(4, 1 << 20, SerialFallback.NONE);
  private ApplyProgress progress = new ApplyProgress(1, 1, StreamPosition.ZERO, false);

  private long epoch = 1;

  private void offer(Enum<?> kind, String... ids) {
    offer(false, kind, ids);
  }

  private void offer(boolean held, Enum<?> kind, String... ids) {
    CommitUnit unit =
        new CommitUnit(
            1,
            epoch,
            CommitUnit.Kind.TRANSACTION,
            progress.position(),
            StreamPosition.at(progress.position().lsn() + 1),
            1,
            0);
    List<Change> changes =
        Arrays.stream(ids)
            .map(id -> new Row(new String[] {id}, List.of()))
            .<Change>map(
                row ->
                    kind instanceof RowChange.Kind ofRow
                        ? new RowChange(unit, ofRow, TABLE, row, row, "")
                        : new TableChange(unit, (TableChange.Kind) kind, TABLE))
            .toList();
    scheduler.offer(
        DecodedChunk.of(
            new Chunk(unit, progress, List.of(), 100, 0, true, true), changes, 100, held));
    progress = progress.after(unit);
  }

  private static List<String> ids(List<StatementGroup> groups) {
    return groups.stream()
        .flatMap(group -> group.changes().stream())
        .map(change -> change.newRow().get(0))
        .toList();
  }

  @Test
  void onlyTheRowsThatAnUncommittedBatchTouchesWait() {
    offer(RowChange.Kind.UPDATE, "a", "b");
    Batch first = scheduler.next(0);
    offer(RowChange.Kind.UPDATE, "b", "c");
    Batch second = scheduler.next(0);
    assertThat(ids(second.independent())).containsExactly("c");
    assertThat(ids(second.dependent())).containsExactly("b");
    assertThat(second.worker()).isNotEqualTo(first.worker());

    scheduler.finished(first, 1, false);
    offer(RowChange.Kind.UPDATE, "a", "c");
    assertThat(ids(scheduler.next(0).independent())).containsExactly("a");
  }

  @Test
  void nothingPassesABarrier() {
    offer(TableChange.Kind.TRUNCATE, "a");
    Batch barrier = scheduler.next(0);
    offer(RowChange.Kind.UPDATE, "b");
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
            new SerialFallback(
                new ApplyProgress(1, 1, StreamPosition.at(5), false),
                Long.MIN_VALUE,
                StreamPosition.at(3)));
    List.of("a", "b", "c", "d", "e").forEach(id -> offer(RowChange.Kind.UPDATE, id));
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
    progress = new ApplyProgress(1, 1, StreamPosition.ZERO, true);
    offer(RowChange.Kind.INSERT, "a");
    offer(RowChange.Kind.DELETE, "a");
    assertThat(scheduler.next(0).changes())
        .<Object>extracting(Change::kind)
        .containsExactly(RowChange.Kind.INSERT);
  }

  @Test
  void aBacklogKeepsEveryConnectionBusy() {
    IntStream.range(0, 1_000).forEach(id -> offer(RowChange.Kind.UPDATE, Integer.toString(id)));
    assertThat(
            Stream.generate(() -> scheduler.next(0)).takeWhile(Objects::nonNull).map(Batch::worker))
        .containsExactlyInAnyOrder(0, 1, 2, 3);
  }

  @Test
  void heldUnitsWaitForTheUnitThatEndsThemAndCommitWithIt() {
    offer(RowChange.Kind.INSERT, "a");
    offer(true, RowChange.Kind.INSERT, "b");
    offer(true, RowChange.Kind.INSERT, "c");
    Batch before = scheduler.next(0);
    assertThat(before.changes()).hasSize(1);
    scheduler.finished(before, 1, false);
    assertThat(scheduler.next(0)).isNull();

    offer(TableChange.Kind.LOAD, "t");
    offer(RowChange.Kind.INSERT, "d");
    List<Batch> batches = new ArrayList<>();
    for (Batch batch = scheduler.next(0); batch != null; batch = scheduler.next(0)) {
      batches.add(batch);
      scheduler.finished(batch, 1, false);
    }
    assertThat(
            batches.stream()
                .map(
                    batch ->
                        List.<Object>of(
                            batch.turn(),
                            batch.changes().size(),
                            batch.begins(),
                            batch.beginsUnit(),
                            batch.commits())))
        .containsExactly(
            List.of(1L, 2, true, true, false),
            List.of(1L, 1, false, true, true),
            List.of(2L, 1, true, true, true));
  }

  @Test
  void heldUnitsThatFillTheBufferAreAppliedAndNotCommitted() {
    scheduler = new Scheduler(4, 800, SerialFallback.NONE);
    offer(true, RowChange.Kind.INSERT, "a");
    offer(true, RowChange.Kind.INSERT, "b");
    assertThat(scheduler.next(0).commits()).isFalse();
  }

  @Test
  void anEarlierEpochDoesNotEndALaterOnesHold() {
    epoch = 2;
    offer(true, RowChange.Kind.UPDATE, "a");
    epoch = 1;
    offer(RowChange.Kind.UPDATE, "b");
    assertThat(scheduler.next(0)).isNull();
    epoch = 3;
    offer(RowChange.Kind.UPDATE, "c");
    Batch held = scheduler.next(0);
    assertThat(held.changes()).hasSize(2);
    assertThat(held.commits()).isFalse();
    assertThat(scheduler.next(0).commits()).isTrue();
  }
}
