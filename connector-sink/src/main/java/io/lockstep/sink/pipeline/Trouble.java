package io.lockstep.sink.pipeline;

import io.lockstep.scheduler.batch.Batch;
import org.jspecify.annotations.Nullable;

/** What went wrong on one of the sink's threads, and in which batch if any. */
public record Trouble(Throwable cause, @Nullable Batch batch) {}
