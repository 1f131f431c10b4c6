package io.lockstep.sink.pipeline;

import io.lockstep.postgres.state.ProgressStore;
import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.KafkaPartition;
import io.lockstep.scheduler.regroup.Checkpoint;
import io.lockstep.scheduler.regroup.StreamMetadata;
import io.lockstep.sink.consume.StreamReader;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Saves the Kafka offsets that the target has passed, after it has updated {@code lockstep.status}.
 * The task's thread offers the checkpoints.
 */
final class CheckpointJob implements MaintenanceJob {
  private record Unsaved(Checkpoint checkpoint, List<String> metadata) {}

  private final ProgressStore store;
  private final PipelineState state;
  private final ProblemReporter problems;
  private volatile @Nullable Unsaved pending;
  private volatile Map<KafkaPartition, Long> saved = Map.of();

  CheckpointJob(ProgressStore store, PipelineState state, ProblemReporter problems) {
    this.store = store;
    this.state = state;
    this.problems = problems;
  }

  /** Takes the reader's checkpoint, unless the last one is still unsaved. */
  void offer(StreamReader reader, StreamMetadata metadata) {
    if (pending == null) {
      pending = new Unsaved(reader.checkpoint(), metadata.takeUnsaved());
    }
  }

  Map<KafkaPartition, Long> saved() {
    return saved;
  }

  @Override
  public void run() throws SQLException {
    // Read the progress once, so that the saved offsets never pass an unwritten problem list.
    ApplyProgress committed = state.committed();
    problems.update(committed, state.reached(committed));
    Unsaved unsaved = pending;
    if (unsaved != null && committed.hasReached(unsaved.checkpoint().progress())) {
      store.save(unsaved.checkpoint().offsets(), unsaved.metadata());
      saved = unsaved.checkpoint().offsets();
      pending = null;
    }
  }
}
