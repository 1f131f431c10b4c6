package io.lockstep.sink.consume;

import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.ControlMessage;
import io.lockstep.protocol.Problem;
import io.lockstep.protocol.ProblemList;
import io.lockstep.sink.config.TableRouter;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The source's problem lists, each queued until the target has reached its position. The task's
 * thread adds, and the maintenance thread takes.
 */
public final class SourceProblems {
  private record Listed(CommitUnit at, List<Problem> problems) {}

  private final TableRouter router;
  private final ArrayDeque<Listed> waiting = new ArrayDeque<>();
  private @Nullable List<Problem> last;

  public SourceProblems(TableRouter router) {
    this.router = router;
  }

  public void accept(CommitUnit at, ControlMessage message) {
    if (message instanceof ProblemList list) {
      add(at, list);
    }
  }

  private synchronized void add(CommitUnit at, ProblemList list) {
    List<Problem> applied =
        list.problems().stream()
            .filter(problem -> problem.tables().isEmpty() || router.applies(problem.tables()))
            .toList();
    // Drop the lists that an older epoch left further ahead, so that they do not delay this one.
    if (waiting.removeIf(
            earlier -> earlier.at().epoch() < at.epoch() && at.to().isBefore(earlier.at().to()))
        || !applied.equals(last)) {
      waiting.add(new Listed(at, applied));
      last = applied;
    }
  }

  /** The latest list whose position the target has reached since the last call, if any. */
  public synchronized Optional<List<Problem>> take(ApplyProgress committed) {
    List<Problem> due = null;
    while (!waiting.isEmpty() && holds(waiting.element().at(), committed)) {
      due = waiting.remove().problems();
    }
    return Optional.ofNullable(due);
  }

  private static boolean holds(CommitUnit at, ApplyProgress committed) {
    return !committed.continuesWith(at.generation())
        || committed.isAtOrPast(at.generation(), at.to());
  }
}
