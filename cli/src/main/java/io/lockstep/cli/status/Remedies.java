package io.lockstep.cli.status;

import java.util.List;
import java.util.Optional;

/** Says which commands do what a connector's error asks for. */
public final class Remedies {
  private Remedies() {}

  /** Advice for whichever of these problems has stopped a task. */
  public static Optional<String> forStop(List<String> problems) {
    if (problems.stream().anyMatch(problem -> problem.contains("skip.transactions="))) {
      return Optional.of(
          "Run lockstep reload TABLE to replace that table's rows with the source's, lockstep skip to leave the transaction out, or lockstep restart once you have mended the target.");
    }
    return problems.stream().anyMatch(problem -> problem.matches("(?si).*restart th(e|is) task.*"))
        ? Optional.of("To restart the task, run lockstep restart.")
        : Optional.empty();
  }
}
