package io.lockstep.sink;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.scheduler.batch.Batch;
import io.lockstep.scheduler.batch.SerialFallback;
import io.lockstep.scheduler.regroup.BrokenStreamException;
import io.lockstep.sink.metrics.SinkMetrics;
import io.lockstep.sink.pipeline.Trouble;
import io.lockstep.sink.target.CannotApplyException;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import org.apache.kafka.connect.errors.ConnectException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Decides how the next pipeline starts after a failure, or that the task must stop. Time is handed
 * in.
 *
 * <p>A failure of the fast mode is no verdict: its stretch is replayed in source order. A unit that
 * fails there gets a transaction of its own, so that those before it commit, and stops the task if
 * it fails again. Everything that may pass by itself is retried for ever.
 */
final class RecoveryPolicy {
  private static final Logger LOG = LoggerFactory.getLogger(RecoveryPolicy.class);
  private static final Duration FIRST_DELAY = Duration.ofMillis(100);
  private static final Duration LONGEST_DELAY = Duration.ofSeconds(10);
  private static final Duration FIRST_ORDERED = Duration.ofSeconds(4);
  private static final Duration LONGEST_ORDERED = Duration.ofMinutes(2);

  /** A fast mode that lasts this long has paid for the replay that ends it. */
  private static final Duration WORTHWHILE = Duration.ofSeconds(20);

  private final SinkMetrics metrics;
  private SerialFallback fallback = SerialFallback.NONE;
  private Duration delay = Duration.ZERO;
  private Duration ordered = Duration.ZERO;
  private @Nullable String awaited;
  private @Nullable String problem;

  RecoveryPolicy(SinkMetrics metrics) {
    this.metrics = metrics;
  }

  SerialFallback fallback() {
    return fallback;
  }

  /**
   * Why the sink is retrying, and the remedy; unless the next pipeline is expected to get further.
   */
  Optional<String> problem() {
    return Optional.ofNullable(problem);
  }

  /** What somebody else must do before the next pipeline gets further than the last. */
  Optional<String> awaited() {
    return Optional.ofNullable(awaited);
  }

  /**
   * How long to wait before the next pipeline.
   *
   * @param progressed whether the failed one committed anything
   * @throws ConnectException if another would fail in the same way
   */
  Duration after(Collection<Trouble> troubles, boolean progressed, long nowNanos) {
    awaited = null;
    problem = null;
    if (progressed) {
      delay = Duration.ZERO;
    }
    for (Trouble each : troubles) {
      if (each.batch() != null && each.batch().speculated()) {
        LOG.info(
            "A speculation failed in its turn, so {} is applied the ordinary way",
            each.batch().last().describe());
        fallback =
            new SerialFallback(each.batch().to(), fallback.inOrderUntilNanos(), fallback.suspect());
        return Duration.ZERO;
      }
    }
    Trouble trouble = mostTelling(troubles);
    Batch batch = trouble.batch();
    if (trouble.cause() instanceof CannotApplyException refusal && batch != null) {
      return isolate(refusal, batch);
    }
    if (!(trouble.cause() instanceof SQLException error)) {
      throw trouble.cause() instanceof BrokenStreamException
          ? new ConnectException(trouble.cause().getMessage())
          : new ConnectException("The sink failed: " + trouble.cause(), trouble.cause());
    }
    if (batch != null && !batch.inOrder() && blamesBatch(error)) {
      return replay(batch, error, nowNanos);
    }
    if (SqlErrors.isTransient(error)
        || SqlErrors.state(error).equals("3D000")
        || (batch == null && progressed)) {
      delay =
          Collections.min(
              List.of(delay.isZero() ? FIRST_DELAY : delay.multipliedBy(2), LONGEST_DELAY));
      if (SqlErrors.state(error).equals(SqlErrors.NOT_YET)) {
        awaited = error.getMessage();
        problem = "The sink is waiting for " + awaited + ".";
        LOG.warn("Waiting for {}. Trying again in {} ms.", awaited, delay.toMillis());
      } else {
        metrics.reconnect();
        problem =
            "The sink keeps trying to "
                + (batch == null
                    ? "use the target"
                    : "apply " + batch.last().describe() + tables(batch))
                + ": "
                + SqlErrors.describe(error)
                + ". "
                + SqlErrors.remedy(error);
        LOG.warn(
            "Lost the target, and will try again in {} ms: {}",
            delay.toMillis(),
            SqlErrors.describe(error));
      }
      return delay;
    }
    String cause =
        SqlErrors.describe(error)
            + ". Check the connection settings and the role's rights in the schema lockstep, and restart the task.";
    if (batch == null) {
      throw new ConnectException("Cannot use the target: " + cause);
    }
    return isolate(new CannotApplyException(batch.last(), ": " + cause), batch);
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

  /** One failure makes the later batches fail too, and closing the pipeline the earlier ones. */
  private static Trouble mostTelling(Collection<Trouble> troubles) {
    return troubles.stream()
        .filter(
            trouble ->
                trouble.batch() != null
                    && (!(trouble.cause() instanceof SQLException error) || blamesBatch(error)))
        .min(Comparator.comparingLong(trouble -> requireNonNull(trouble.batch()).turn()))
        .orElse(troubles.iterator().next());
  }

  private static boolean blamesBatch(SQLException error) {
    return !SqlErrors.isTransient(error) || SqlErrors.state(error).equals(SqlErrors.DEADLOCK);
  }

  private Duration isolate(CannotApplyException refusal, Batch batch) {
    if (refusal.unit().to().equals(fallback.suspect())) {
      throw new ConnectException(refusal.getMessage());
    }
    LOG.info(
        "Applying everything before {}, which failed, and then that alone",
        refusal.unit().describe());
    fallback = new SerialFallback(batch.to(), fallback.inOrderUntilNanos(), refusal.unit().to());
    return Duration.ZERO;
  }

  private Duration replay(Batch batch, SQLException error, long nowNanos) {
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
    metrics.replay();
    LOG.info(
        "Replaying up to {} in source order, and for at least {} s: {}",
        batch.to().position(),
        ordered.toSeconds(),
        SqlErrors.describe(error));
    return Duration.ZERO;
  }
}
