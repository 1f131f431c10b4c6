package io.lockstep.sink.consume;

import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.KafkaPartition;
import io.lockstep.scheduler.regroup.Checkpoint;
import io.lockstep.scheduler.regroup.Chunk;
import java.util.Optional;
import org.apache.kafka.connect.sink.SinkRecord;
import org.jspecify.annotations.Nullable;

/**
 * Turns a stream's records into chunks, and pauses and seeks the consumer. The task's thread owns
 * it.
 */
public interface StreamReader {
  void accept(SinkRecord record, long nowMillis);

  /** The next chunk, or null if there is none for now. */
  @Nullable Chunk poll();

  /**
   * Tells the consumer what to read next.
   *
   * @param heldBack whether chunks may be ready that the dispatcher had no room for
   * @throws BrokenStreamException if nothing more can be released
   */
  void controlFlow(long nowMillis, boolean heldBack);

  long resumeAt(KafkaPartition partition);

  Checkpoint checkpoint();

  /** What the reader is waiting for, if it has released nothing for a while. */
  Optional<String> awaited();

  long bytes();

  /**
   * Whether other threads are still working through records that it gave them, so that the task
   * should poll often.
   */
  default boolean isBusy() {
    return false;
  }

  /** Whether this reader has nothing after that progress, so that another must take over. */
  default boolean isFinishedAt(ApplyProgress committed) {
    return false;
  }

  default void close() {}
}
