package io.lockstep.sink.apply;

import static java.util.stream.Collectors.joining;

import io.lockstep.protocol.Unit;
import io.lockstep.scheduler.Change;
import io.lockstep.scheduler.Step;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.database.Sql;
import io.lockstep.sink.database.SqlErrors;
import io.lockstep.sink.mesh.LatestWins;
import io.lockstep.sink.mesh.Peer;
import io.lockstep.sink.table.Bindings;
import io.lockstep.sink.table.Constraints;
import io.lockstep.sink.table.Refusal;
import java.sql.SQLException;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.postgresql.util.ServerErrorMessage;

/**
 * Applies changes with the effect of source order, when every earlier batch has committed. It tries
 * the cheap ways first, each under a savepoint: a stretch's net effect, then a flight of single
 * rows. Only a change that fails alone is a conflict or a refusal.
 */
final class Replay {
  private static final int STRETCH = 4_096;
  private static final int NARROWING = 8;
  private static final int SINGLES = Flight.MOST_STATEMENTS - 2;

  private final Flight flight;
  private final SinkConfig config;
  private final Bindings bindings;
  private final ConflictLog log;
  private final Conflicts conflicts;
  private final LatestWins latestWins;

  Replay(Flight flight, SinkConfig config, Bindings bindings, Peer peer, ConflictLog log) {
    this.latestWins = new LatestWins(flight, config, bindings, peer, log);
    this.flight = flight;
    this.config = config;
    this.bindings = bindings;
    this.log = log;
    this.conflicts =
        new Conflicts(
            flight.connection(),
            config.conflictPolicy(),
            bindings,
            log,
            change -> attempt(List.of(alone(change))));
  }

  void apply(List<Change> changes) throws SQLException {
    int start = 0;
    for (int end = 1; end <= changes.size(); end++) {
      if (end == changes.size() || !belongTogether(changes.get(end - 1), changes.get(end))) {
        applyGroup(changes.subList(start, end));
        start = end;
      }
    }
  }

  private boolean belongTogether(Change a, Change b) {
    if (a.kind().isRow() && b.kind().isRow()) {
      return config.skips(a.unit()) == config.skips(b.unit()) && a.unit().kind() == b.unit().kind();
    }
    return a.unit().equals(b.unit()) && (a.kind() == b.kind() || b.kind() == Change.Kind.DETACH);
  }

  private void applyGroup(List<Change> group) throws SQLException {
    if (config.skips(group.get(0).unit())) {
      log.skipped(group);
    } else if (config.latestWins()) {
      latestWins.apply(group);
    } else if (!group.get(0).kind().isRow()) {
      bindings.apply(flight.connection(), group);
    } else if (bindings.fireTriggers(group)) {
      for (List<Change> singles : pieces(group, SINGLES)) {
        applySingly(singles, singles.stream().map(Replay::alone).toList());
      }
    } else {
      applyStretches(group, STRETCH);
    }
  }

  private void applyStretches(List<Change> changes, int size) throws SQLException {
    for (List<Change> stretch : pieces(changes, Math.max(size, SINGLES))) {
      if (size <= Flight.MOST_STATEMENTS) {
        applySingly(stretch, Step.inSourceOrder(stretch));
      } else if (attempt(Step.netOf(stretch)) != null) {
        applyStretches(stretch, size / NARROWING);
      }
    }
  }

  private void applySingly(List<Change> changes, List<Step> steps) throws SQLException {
    if (attempt(steps) != null) {
      for (Change change : changes) {
        conflicts.apply(change);
      }
    }
  }

  /** Makes the steps; or makes none of them, and returns the error. */
  private @Nullable SQLException attempt(List<Step> steps) throws SQLException {
    try {
      flight.add("SAVEPOINT attempt");
      for (Step step : steps) {
        flight.add(step, bindings.of(step.table()));
      }
      flight.add("RELEASE attempt");
      flight.send();
      return null;
    } catch (SQLException e) {
      if (SqlErrors.mayPass(e)) {
        throw e;
      }
      Sql.execute(flight.connection(), "ROLLBACK TO attempt; RELEASE attempt");
      return mayHaveOldValues(steps, e) ? attemptPastNotValid(steps, e) : e;
    }
  }

  /**
   * A load has rows that are older than a NOT VALID constraint. So has an update, in columns that
   * the source did not assign, and so did not check against their domain.
   */
  private static boolean mayHaveOldValues(List<Step> steps, SQLException error) {
    ServerErrorMessage server = SqlErrors.server(error);
    return steps.stream()
        .flatMap(step -> step.changes().stream())
        .anyMatch(
            change ->
                change.unit().kind() != Unit.Kind.TRANSACTION
                    || (change.kind() == Change.Kind.UPDATE
                        && server != null
                        && server.getDatatype() != null));
  }

  /** Makes the steps with such constraints dropped, and puts those back. */
  private @Nullable SQLException attemptPastNotValid(List<Step> steps, SQLException error)
      throws SQLException {
    List<Constraints.NotValid> constraints = Constraints.notValid(flight.connection(), error);
    if (constraints.isEmpty()) {
      return error;
    }
    try {
      Sql.execute(
          flight.connection(),
          constraints.stream().map(Constraints.NotValid::drop).collect(joining("; ")));
      SQLException other = attempt(steps);
      Sql.execute(
          flight.connection(),
          constraints.stream().map(Constraints.NotValid::restore).collect(joining("; ")));
      return other;
    } catch (SQLException e) {
      if (SqlErrors.mayPass(e)) {
        throw e;
      }
      throw new Refusal(
          steps.get(0).changes().get(0),
          "it has rows that a NOT VALID constraint tolerates, and the sink cannot drop that for a moment: "
              + SqlErrors.describe(e)
              + ". Make the sink's role the table's owner, or drop the constraint until the sink is past this, and restart the task.");
    }
  }

  private static Step alone(Change change) {
    return new Step(change.kind(), List.of(change));
  }

  private static List<List<Change>> pieces(List<Change> changes, int size) {
    return IntStream.iterate(0, at -> at < changes.size(), at -> at + size)
        .mapToObj(at -> changes.subList(at, Math.min(changes.size(), at + size)))
        .toList();
  }
}
