package io.lockstep.sink.speculation;

import static java.util.Objects.requireNonNullElse;

import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.ControlMessage;
import io.lockstep.protocol.KafkaPartition;
import io.lockstep.protocol.Stamp;
import io.lockstep.protocol.speculation.SpeculativeMessage;
import io.lockstep.protocol.speculation.SpeculativeMessageCodec;
import io.lockstep.scheduler.regroup.Chunk;
import io.lockstep.scheduler.regroup.FlowControl;
import io.lockstep.scheduler.regroup.Payload;
import io.lockstep.scheduler.regroup.Regrouper;
import io.lockstep.scheduler.regroup.StreamMetadata;
import io.lockstep.scheduler.speculation.EarlyCopyBuffer;
import io.lockstep.scheduler.speculation.SpeculationCoordinator;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.consume.ChunkSource;
import io.lockstep.sink.consume.StampReader;
import io.lockstep.sink.pipeline.Pipeline;
import org.apache.kafka.connect.sink.SinkRecord;
import org.jspecify.annotations.Nullable;

/**
 * Reads the speculation topic, and releases speculative work or an early copy in place of the
 * regrouper's chunk when it can. The task's thread owns it.
 */
public final class SpeculationReader implements ChunkSource {
  private static final int MESSAGE_BYTES = 160;

  /** A message takes about so many times the memory of its text once it is parsed. */
  private static final int GROWTH = 6;

  private final SinkConfig config;
  private final KafkaPartition partition;
  private final StreamMetadata metadata;
  private final SpeculativeWorkerPool workers;
  private final EarlyCopyBuffer earlyCopies;
  private final SpeculationCoordinator coordinator;

  /** No speculation begins before the stream is at {@code notBefore}. */
  public SpeculationReader(
      Pipeline.Context context,
      Regrouper regrouper,
      SpeculativeWorkerPool workers,
      ApplyProgress notBefore) {
    this.config = context.config();
    this.partition = partition(context);
    this.metadata = context.metadata();
    this.workers = workers;
    this.earlyCopies = new EarlyCopyBuffer(regrouper, context.readerBudget() / 4);
    this.coordinator = new SpeculationCoordinator(regrouper, earlyCopies, workers::take, notBefore);
  }

  /**
   * For a sink that does not speculate: drops the topic's records, and pauses it while held back.
   */
  public static ChunkSource disabled(Pipeline.Context context, Regrouper regrouper) {
    KafkaPartition partition = partition(context);
    return new ChunkSource() {
      @Override
      public @Nullable Chunk poll() {
        return regrouper.poll();
      }

      @Override
      public FlowControl adjust(FlowControl flow, boolean heldBack) {
        return flow.with(partition, heldBack);
      }
    };
  }

  private static KafkaPartition partition(Pipeline.Context context) {
    return new KafkaPartition(context.store().stream() + SpeculativeMessage.TOPIC_SUFFIX, 0);
  }

  @Override
  public void accept(SinkRecord record, KafkaPartition from, Stamp stamp) {
    if (!from.equals(partition)) {
      return;
    }
    String text = requireNonNullElse(StampReader.text(record, ControlMessage.BODY_FIELD), "");
    SpeculativeMessage message = SpeculativeMessageCodec.read(text);
    int bytes = MESSAGE_BYTES + GROWTH * text.length();
    if (message instanceof SpeculativeMessage.EarlyCopy copy) {
      copy.schemas().forEach(metadata::learn);
      // A schema is unknown if the sink began to read after the message that had it.
      if (copy.rows().stream().allMatch(row -> metadata.schema(row.schemaId()) != null)) {
        earlyCopies.offer(
            new Payload.Rows(stamp.unit(), copy.rows()),
            bytes,
            requireNonNullElse(record.timestamp(), 0L));
      }
    } else {
      boolean skipped = message instanceof SpeculativeMessage.Commit && config.skips(stamp.unit());
      coordinator.offer(stamp, skipped ? new SpeculativeMessage.Abort() : message, bytes);
    }
  }

  @Override
  public @Nullable Chunk poll() {
    return coordinator.poll();
  }

  @Override
  public boolean review(long nowMillis) {
    coordinator.review(nowMillis);
    return coordinator.isKeepingBack();
  }

  /**
   * Pauses the topic while the workers are behind, or while the sink is catching up and none is at
   * work.
   */
  @Override
  public FlowControl adjust(FlowControl flow, boolean heldBack) {
    return flow.with(
        partition, workers.bytes() > config.bufferBytes() / 6 || (heldBack && !workers.areBusy()));
  }

  @Override
  public long bytes() {
    return earlyCopies.bytes() + workers.bytes();
  }

  @Override
  public boolean isBusy() {
    return workers.bytes() > 0;
  }

  @Override
  public void close() {
    workers.close();
  }
}
