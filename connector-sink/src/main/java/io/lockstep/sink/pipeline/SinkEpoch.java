package io.lockstep.sink.pipeline;

import io.lockstep.protocol.KafkaPartition;
import java.util.Collection;
import java.util.Map;
import org.apache.kafka.connect.sink.SinkRecord;

/** What applies a stream from one acquire to the next failure. The task's thread owns it. */
public interface SinkEpoch extends AutoCloseable {
  /** Takes records in, and says whether the task should poll again soon. */
  boolean put(Collection<SinkRecord> records, long nowMillis) throws InterruptedException;

  long resumeAt(KafkaPartition partition);

  Map<KafkaPartition, Long> savedOffsets();

  PipelineState state();

  /**
   * Whether it has applied all that its reader can give, so that one with another reader must
   * follow.
   */
  boolean isFinished();

  @Override
  void close();
}
