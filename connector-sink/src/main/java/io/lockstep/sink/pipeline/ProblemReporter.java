package io.lockstep.sink.pipeline;

import static java.util.stream.Collectors.toSet;

import io.lockstep.postgres.state.ProgressStore;
import io.lockstep.postgres.state.StatusReporter;
import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.Problem;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.sink.consume.SourceProblems;
import io.lockstep.sink.metrics.SinkMetrics;
import java.sql.SQLException;
import java.util.List;

/**
 * Keeps the problems and the wait in {@code lockstep.status} and in the metrics current. The
 * maintenance thread owns it.
 */
final class ProblemReporter {
  /** After this many idle rounds, a pipeline counts as working even without a commit. */
  private static final int IDLE_ROUNDS = 5;

  private static final int COUNT_EVERY = 5;

  private final StatusReporter status;
  private final SourceProblems source;
  private final SinkMetrics metrics;
  private final Dispatcher dispatcher;
  private final ApplyProgress start;
  private volatile String awaited = "";
  private int rounds;
  private int idleRounds;
  private boolean working;

  ProblemReporter(
      ProgressStore store, SourceProblems source, SinkMetrics metrics, Dispatcher dispatcher) {
    this.status = new StatusReporter(store);
    this.source = source;
    this.metrics = metrics;
    this.dispatcher = dispatcher;
    this.start = store.start();
  }

  /** For the task's thread: says what the reader is waiting for, or nothing. */
  void waitingFor(String what) {
    awaited = what;
  }

  /**
   * Updates the status. The last pipeline's failure stays until this one has committed or idled, so
   * that a sink which keeps failing never looks healthy.
   */
  void update(ApplyProgress committed, ApplyProgress reached) throws SQLException {
    status.waitingFor(awaited);
    boolean idle = dispatcher.bytes() == 0 && awaited.isEmpty();
    boolean changed = false;
    idleRounds = idle ? idleRounds + 1 : 0;
    if (!working && (!committed.equals(start) || idleRounds >= IDLE_ROUNDS)) {
      status.clearSinkProblem();
      working = true;
      changed = true;
    }
    List<Problem> problems = source.take(reached).orElse(null);
    if (problems != null) {
      status.sourceProblems(problems.stream().map(Problem::text).toList());
      metrics.problemTables(
          problems.stream()
              .flatMap(problem -> problem.tables().stream().limit(1))
              .map(QualifiedName::toString)
              .collect(toSet()));
      changed = true;
    }
    if (rounds++ % COUNT_EVERY == 0 || changed) {
      metrics.problems(status.problemCount());
    }
  }
}
