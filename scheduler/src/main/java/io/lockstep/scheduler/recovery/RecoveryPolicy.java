package io.lockstep.scheduler.recovery;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import io.lockstep.protocol.QualifiedName;
import io.lockstep.scheduler.batch.Batch;
import io.lockstep.scheduler.batch.SerialFallback;
import java.time.Duration;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Decides how the next pipeline starts after a failure, or that the task must stop. Time is handed
 * in.
 *
 * <p>A failure in parallel apply proves nothing, so that range is replayed in source order. A unit
 * that fails there gets a target transaction of its own, so that the units before it commit, and
 * stops the task if it fails again. Transient errors are retried for ever.
 */
public final class RecoveryPolicy {
  private static final Duration FIRST_DELAY = Duration.ofMillis(100);
  private static final Duration LONGEST_DELAY = Duration.ofSeconds(10);
  private static final Duration FIRST_ORDERED = Duration.ofSeconds(4);
  private static final Duration LONGEST_ORDERED = Duration.ofMinutes(2);

  /** If parallel apply fails sooner than this after a replay, the next replay lasts longer. */
  private static final Duration WORTHWHILE = Duration.ofSeconds(20);

  private SerialFallback fallback = SerialFallback.NONE;
  private Duration delay = Duration.ZERO;
  private Duration ordered = Duration.ZERO;

  /** What the next pipeline must apply in source order. */
  public SerialFallback fallback() {
    return fallback;
  }

  /**
   * Decides what follows the failures of one pipeline, which come oldest first.
   *
   * @param progressed whether that pipeline committed anything
   */
  public Recovery after(Collection<Failure.Report> reports, boolean progressed, long nowNanos) {
    if (progressed) {
      delay = Duration.ZERO;
    }
    for (Failure.Report each : reports) {
      if (each.batch() != null && each.batch().applied() != null) {
        fallback =
            new SerialFallback(each.batch().to(), fallback.inOrderUntilNanos(), fallback.suspect());
        return new Recovery.Restart(
            "The open transaction for %s failed in its turn, so the ordinary copy is applied"
                .formatted(each.batch().last().describe()),
            false);
      }
    }
    Failure.Report report = rootCause(reports);
    Failure failure = report.failure();
    Batch batch = report.batch();
    if (failure instanceof Failure.Fatal fatal) {
      return new Recovery.Stop(fatal.message(), fatal.cause());
    } else if (failure instanceof Failure.Refused refused) {
      return isolate(refused, requireNonNull(batch));
    } else if (failure instanceof Failure.Waiting waiting) {
      return retry("The sink is waiting for " + waiting.awaited() + ".", waiting.awaited());
    } else if (failure instanceof Failure.Transient error) {
      return error.deadlock() && batch != null && !batch.inOrder()
          ? replay(batch, error.description(), nowNanos)
          : keepTrying(batch, error.description(), error.remedy());
    }
    return rejected(((Failure.Rejected) failure).description(), batch, progressed, nowNanos);
  }

  private Recovery rejected(
      String description, @Nullable Batch batch, boolean progressed, long nowNanos) {
    String cause =
        description
            + ". Check the connection settings and the role's rights in the schema lockstep, and restart the task.";
    if (batch == null) {
      return progressed
          ? keepTrying(null, description, "If that lasts, check the target and its log.")
          : new Recovery.Stop("Cannot use the target: " + cause, null);
    }
    return batch.inOrder()
        ? isolate(
            new Failure.Refused(
                batch.last(), "Cannot apply " + batch.last().describe() + ": " + cause),
            batch)
        : replay(batch, description, nowNanos);
  }

  private Recovery keepTrying(@Nullable Batch batch, String description, String remedy) {
    String work =
        batch == null ? "use the target" : "apply " + batch.last().describe() + tables(batch);
    return retry("The sink keeps trying to " + work + ": " + description + ". " + remedy, null);
  }

  private Recovery retry(String problem, @Nullable String awaited) {
    delay =
        Collections.min(
            List.of(delay.isZero() ? FIRST_DELAY : delay.multipliedBy(2), LONGEST_DELAY));
    return new Recovery.Retry(delay, problem, awaited);
  }

  private static String tables(Batch batch) {
    return batch.changes().isEmpty()
        ? ""
        : batch.changes().stream()
            .map(change -> change.table().name())
            .distinct()
            .limit(5)
            .map(QualifiedName::toString)
            .collect(joining(", ", " to ", ""));
  }

  /**
   * Picks the earliest batch that failed by its own doing, or else the first failure. One failure
   * makes the later batches fail too, and closing the pipeline the earlier ones.
   */
  private static Failure.Report rootCause(Collection<Failure.Report> reports) {
    return reports.stream()
        .filter(report -> report.batch() != null && blamesBatch(report.failure()))
        .min(Comparator.comparingLong(report -> requireNonNull(report.batch()).turn()))
        .orElse(reports.iterator().next());
  }

  private static boolean blamesBatch(Failure failure) {
    return failure instanceof Failure.Transient error
        ? error.deadlock()
        : !(failure instanceof Failure.Waiting);
  }

  private Recovery isolate(Failure.Refused refused, Batch batch) {
    if (refused.unit().to().equals(fallback.suspect())) {
      return new Recovery.Stop(refused.message(), null);
    }
    fallback = new SerialFallback(batch.to(), fallback.inOrderUntilNanos(), refused.unit().to());
    return new Recovery.Restart(
        "Applying everything before %s, which failed, and then that alone"
            .formatted(refused.unit().describe()),
        false);
  }

  private Recovery replay(Batch batch, String description, long nowNanos) {
    boolean soon =
        fallback.inOrderUntilNanos() != Long.MIN_VALUE
            && nowNanos - fallback.inOrderUntilNanos() < WORTHWHILE.toNanos();
    ordered =
        !soon
            ? Duration.ZERO
            : Collections.min(
                List.of(
                    ordered.isZero() ? FIRST_ORDERED : ordered.multipliedBy(4), LONGEST_ORDERED));
    fallback = new SerialFallback(batch.to(), nowNanos + ordered.toNanos(), null);
    return new Recovery.Restart(
        "Replaying up to %s in source order, and for at least %s s: %s"
            .formatted(batch.to().position(), ordered.toSeconds(), description),
        true);
  }
}
