package io.lockstep.sink.pipeline;

import static java.util.stream.Collectors.toSet;

import io.lockstep.postgres.state.StatusReporter;
import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.Problem;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.sink.consume.SourceProblems;
import io.lockstep.sink.metrics.SinkMetrics;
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

  private final StatusReporter holds;
  private final SourceProblems source;
  private final SinkMetrics metrics;
  private final ApplyProgress start;
  private int rounds;
  private int idleRounds;
  private boolean working;

  public ProblemBoard(
      StatusReporter holds, SourceProblems source, SinkMetrics metrics, ApplyProgress start) {
    this.holds = holds;
    this.source = source;
    this.metrics = metrics;
    this.start = start;
  }

  /**
   * What made the last pipeline fail stays on show until this one has got further, so that a sink
   * which keeps failing never looks well.
   */
  void update(ApplyProgress committed, boolean idle) throws SQLException {
    boolean changed = false;
    idleRounds = idle ? idleRounds + 1 : 0;
    if (!working && (!committed.equals(start) || idleRounds >= IDLE_ROUNDS)) {
      holds.clearSinkProblem();
      working = true;
      changed = true;
    }
    List<Problem> problems = source.take(committed).orElse(null);
    if (problems != null) {
      holds.sourceProblems(problems.stream().map(Problem::text).toList());
      metrics.problemTables(
          problems.stream()
              .flatMap(problem -> problem.tables().stream().limit(1))
              .map(QualifiedName::toString)
              .collect(toSet()));
      changed = true;
    }
    if (rounds++ % COUNT_EVERY == 0 || changed) {
      metrics.problems(holds.problemCount());
    }
  }
}
