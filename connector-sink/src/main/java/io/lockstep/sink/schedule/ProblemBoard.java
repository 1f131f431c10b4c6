package io.lockstep.sink.schedule;

import static java.util.stream.Collectors.toSet;

import io.lockstep.protocol.Cursor;
import io.lockstep.protocol.Name;
import io.lockstep.protocol.Problem;
import io.lockstep.sink.database.Orders;
import io.lockstep.sink.metrics.Meters;
import io.lockstep.sink.regroup.SourceProblems;
import java.sql.SQLException;
import java.util.List;

/**
 * Keeps the problems in {@code lockstep.status} and in the metrics current. The keeper's thread
 * owns it.
 */
public final class ProblemBoard {
  /**
   * For so many rounds a pipeline must have had nothing to do, to count as working with no commit.
   */
  private static final int IDLE_ROUNDS = 5;

  private static final int COUNT_EVERY = 5;

  private final Orders orders;
  private final SourceProblems source;
  private final Meters meters;
  private final Cursor start;
  private int rounds;
  private int idleRounds;
  private boolean working;

  public ProblemBoard(Orders orders, SourceProblems source, Meters meters, Cursor start) {
    this.orders = orders;
    this.source = source;
    this.meters = meters;
    this.start = start;
  }

  /**
   * What made the last pipeline fail stays on show until this one has got further, so that a sink
   * which keeps failing never looks well.
   */
  void update(Cursor committed, boolean idle) throws SQLException {
    boolean changed = false;
    idleRounds = idle ? idleRounds + 1 : 0;
    if (!working && (!committed.equals(start) || idleRounds >= IDLE_ROUNDS)) {
      orders.clearSinkProblem();
      working = true;
      changed = true;
    }
    List<Problem> problems = source.take(committed).orElse(null);
    if (problems != null) {
      orders.reportSourceProblems(problems.stream().map(Problem::text).toList());
      meters.problemTables(
          problems.stream()
              .flatMap(problem -> problem.tables().stream().limit(1))
              .map(Name::toString)
              .collect(toSet()));
      changed = true;
    }
    if (rounds++ % COUNT_EVERY == 0 || changed) {
      meters.problems(orders.problemCount());
    }
  }
}
