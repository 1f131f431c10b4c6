package io.lockstep.sink.regroup;

import io.lockstep.protocol.Cursor;
import io.lockstep.protocol.Problem;
import io.lockstep.protocol.ProblemList;
import io.lockstep.protocol.Unit;
import io.lockstep.sink.config.Routes;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The source's lists of problems, each kept until the target is where it begins to hold. The task's
 * thread adds, and the keeper takes.
 */
public final class SourceProblems {
  private record Listed(Unit at, List<Problem> problems) {}

  private final Routes routes;
  private final ArrayDeque<Listed> waiting = new ArrayDeque<>();
  private @Nullable List<Problem> last;

  public SourceProblems(Routes routes) {
    this.routes = routes;
  }

  synchronized void add(Unit at, ProblemList list) {
    List<Problem> applied =
        list.problems().stream()
            .filter(problem -> problem.tables().isEmpty() || routes.applies(problem.tables()))
            .toList();
    // A list that a dead run left ahead of the target must not hold a later run's back.
    if (waiting.removeIf(
            earlier -> earlier.at().run() < at.run() && at.to().isBefore(earlier.at().to()))
        || !applied.equals(last)) {
      waiting.add(new Listed(at, applied));
      last = applied;
    }
  }

  /** The latest list that has come to hold since the last call, if one has. */
  public synchronized Optional<List<Problem>> take(Cursor committed) {
    List<Problem> due = null;
    while (!waiting.isEmpty() && holds(waiting.element().at(), committed)) {
      due = waiting.remove().problems();
    }
    return Optional.ofNullable(due);
  }

  private static boolean holds(Unit at, Cursor committed) {
    return !committed.continuesWith(at.stream()) || committed.isAtOrPast(at.stream(), at.to());
  }
}
