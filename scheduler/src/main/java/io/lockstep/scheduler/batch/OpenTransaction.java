package io.lockstep.scheduler.batch;

import io.lockstep.scheduler.regroup.Payload;
import java.util.concurrent.CompletableFuture;

/**
 * A transaction of the target that has all of one unit's rows, on a connection of its own, and only
 * has to commit.
 */
public interface OpenTransaction extends Payload.Applied {
  /** Commits it as this batch, once the holder of the predecessor's commit lock has ended. */
  CompletableFuture<Void> commit(Batch batch, long predecessorLock);
}
