package io.lockstep.scheduler.recovery;

import io.lockstep.protocol.CommitUnit;
import io.lockstep.scheduler.batch.Batch;
import org.jspecify.annotations.Nullable;

/** Why a pipeline failed, as far as the recovery policy needs to know. */
public sealed interface Failure {
  /**
   * An error that a retry may cure, such as a lost connection. A deadlock counts, but may also come
   * from parallel apply.
   */
  record Transient(String description, String remedy, boolean deadlock) implements Failure {}

  /** Kafka, an operator or another connector must first do something, which the text names. */
  record Waiting(String awaited) implements Failure {}

  /**
   * The target rejected a statement. In parallel apply the cause may only be the order of the rows.
   */
  record Rejected(String description) implements Failure {}

  /** A unit failed in source order. The message has the cause and the remedy. */
  record Refused(CommitUnit unit, String message) implements Failure {}

  /** A broken stream, or a bug. No retry can help. */
  record Fatal(String message, @Nullable Throwable cause) implements Failure {}

  /** A failure on one of the sink's threads, and the batch that it was applying, if any. */
  record Report(Failure failure, @Nullable Batch batch) {}
}
