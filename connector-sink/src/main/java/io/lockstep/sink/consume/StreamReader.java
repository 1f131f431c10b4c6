package io.lockstep.sink.consume;

import io.lockstep.protocol.KafkaPartition;
import io.lockstep.protocol.TableSchema;
import io.lockstep.scheduler.regroup.Checkpoint;
import io.lockstep.scheduler.regroup.Chunk;
import java.util.List;
import java.util.Optional;
import org.apache.kafka.connect.sink.SinkRecord;
import org.jspecify.annotations.Nullable;

/** Makes a stream's records into units, and steers the consumer. The task's thread owns it. */
public interface StreamReader {
  void accept(SinkRecord record, long nowMillis);

  /** The next chunk, or null if there is none for now. */
  @Nullable Chunk<Object> poll();

  /**
   * Tells the consumer what to read next.
   *
   * @param heldBack whether chunks may be ready that nobody had room for
   * @throws BrokenStreamException if nothing more can be released
   */
  void steer(long nowMillis, boolean heldBack);

  /** The shape that a released record refers to. Any thread may ask. */
  TableSchema shape(long id);

  long resumeAt(KafkaPartition partition);

  Checkpoint checkpoint();

  /** The control messages that were new since the last call. */
  List<String> takeFacts();

  /** What it has waited for since it last released anything, if that is a while ago. */
  Optional<String> awaited();

  long bytes();
}
