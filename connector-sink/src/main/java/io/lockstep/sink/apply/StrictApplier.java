package io.lockstep.sink.apply;

import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.joining;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.scheduler.batch.RowChange;
import io.lockstep.scheduler.batch.StatementGroup;
import io.lockstep.scheduler.batch.TableChange;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.schema.BarrierApplier;
import io.lockstep.sink.schema.Constraints;
import io.lockstep.sink.schema.TableMappings;
import io.lockstep.sink.target.CannotApplyException;
import java.sql.SQLException;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.postgresql.util.ServerErrorMessage;

/**
 * Makes each change exactly as the source did. It tries the cheap ways first, each under a
 * savepoint: the net effect of a range, then smaller ranges, then single rows in one round trip.
 * Only a change that fails alone is a conflict, which {@code conflict.policy} settles.
 */
public final class StrictApplier implements ChangeApplier {
  private static final int RANGE_ROWS = 4_096;
  private static final int NARROWING = 8;
  private static final int SINGLES = StatementPipeline.MOST_STATEMENTS - 2;

  private final StatementPipeline statements;
  private final TableMappings mappings;
  private final ConflictResolver conflicts;

  public StrictApplier(
      StatementPipeline statements, SinkConfig config, TableMappings mappings, ConflictLog log) {

    this.statements = statements;

    this.mappings = mappings;

    this.conflicts =
        new ConflictResolver(
            statements.connection(),
            config.conflictPolicy(),
            mappings,
            log,
            change -> attempt(List.of(alone(change))));
  }

  @Override
  public void applyBarriers(List<TableChange> barriers) throws SQLException {
    mappings.apply(statements.connection(), barriers);
  }

  @Override
  public void applyRows(List<RowChange> group) throws SQLException {
    if (group.get(0).unit().kind() == CommitUnit.Kind.CATCH_UP) {
      deleteIfPresent(group);
    } else if (mappings.fireTriggers(group)) {
      for (List<RowChange> singles : split(group, SINGLES)) {
        applySingly(singles, singles.stream().map(StrictApplier::alone).toList());
      }
    } else {
      applyRanges(group, RANGE_ROWS);
    }
  }

  /**
   * Deletes each table's rows with one statement, since that scans a table which has no index yet.
   */
  private void deleteIfPresent(List<RowChange> deletes) throws SQLException {
    for (List<RowChange> ofTable :
        deletes.stream().collect(groupingBy(RowChange::table)).values()) {
      BarrierApplier.attempt(
          ofTable.get(0),
          () -> {
            statements.add(
                new StatementGroup(RowChange.Kind.DELETE, ofTable),
                mappings.of(ofTable.get(0).table()));
            statements.send();
          });
    }
  }

  private void applyRanges(List<RowChange> changes, int size) throws SQLException {
    for (List<RowChange> range : split(changes, Math.max(size, SINGLES))) {
      if (size <= StatementPipeline.MOST_STATEMENTS) {
        applySingly(range, StatementGroup.inSourceOrder(range));
      } else if (attempt(StatementGroup.netOf(range)) != null) {
        applyRanges(range, size / NARROWING);
      }
    }
  }

  private void applySingly(List<RowChange> changes, List<StatementGroup> groups)
      throws SQLException {
    if (attempt(groups) != null) {
      for (RowChange change : changes) {
        conflicts.apply(change);
      }
    }
  }

  /** Runs the statement groups under a savepoint. On an error, rolls back and returns it. */
  private @Nullable SQLException attempt(List<StatementGroup> groups) throws SQLException {
    try {
      statements.add("SAVEPOINT attempt");
      for (StatementGroup statementGroup : groups) {
        statements.add(statementGroup, mappings.of(statementGroup.table()));
      }
      statements.add("RELEASE attempt");
      statements.send();
      return null;
    } catch (SQLException e) {
      if (SqlErrors.isTransient(e)) {
        throw e;
      }
      Sql.execute(statements.connection(), "ROLLBACK TO attempt; RELEASE attempt");
      return mayHaveOldValues(groups, e) ? attemptPastNotValid(groups, e) : e;
    }
  }

  /**
   * Whether the rows may have values older than a NOT VALID constraint. A load's may. So may an
   * update's, in columns that the source did not assign, and so did not check against their domain.
   */
  private static boolean mayHaveOldValues(List<StatementGroup> groups, SQLException error) {
    ServerErrorMessage server = SqlErrors.server(error);
    return groups.stream()
        .flatMap(statementGroup -> statementGroup.changes().stream())
        .anyMatch(
            change ->
                change.unit().kind() != CommitUnit.Kind.TRANSACTION
                    || (change.kind() == RowChange.Kind.UPDATE
                        && server != null
                        && server.getDatatype() != null));
  }

  /** Retries the statement groups with the NOT VALID constraints dropped, then restores those. */
  private @Nullable SQLException attemptPastNotValid(
      List<StatementGroup> groups, SQLException error) throws SQLException {
    List<Constraints.NotValid> constraints = Constraints.notValid(statements.connection(), error);
    if (constraints.isEmpty()) {
      return error;
    }
    try {
      Sql.execute(
          statements.connection(),
          constraints.stream().map(Constraints.NotValid::drop).collect(joining("; ")));
      SQLException other = attempt(groups);
      Sql.execute(
          statements.connection(),
          constraints.stream().map(Constraints.NotValid::restore).collect(joining("; ")));
      return other;
    } catch (SQLException e) {
      if (SqlErrors.isTransient(e)) {
        throw e;
      }
      throw new CannotApplyException(
          groups.get(0).changes().get(0),
          "it has rows that a NOT VALID constraint tolerates, and the sink cannot drop that for a moment: "
              + SqlErrors.describe(e)
              + ". Make the sink's role the table's owner, or drop the constraint until the sink is past this, and restart the task.");
    }
  }

  private static StatementGroup alone(RowChange change) {
    return new StatementGroup(change.kind(), List.of(change));
  }

  private static List<List<RowChange>> split(List<RowChange> changes, int size) {
    return IntStream.iterate(0, at -> at < changes.size(), at -> at + size)
        .mapToObj(at -> changes.subList(at, Math.min(changes.size(), at + size)))
        .toList();
  }
}
