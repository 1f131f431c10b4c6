package io.lockstep.postgres.state;

import java.time.OffsetDateTime;
import java.time.ZoneOffset;
import java.util.UUID;

/**
 * One start of a task. Only its first acquire can take a stream from a later task, if that task is
 * not connected.
 */
public final class TaskIdentity {
  final UUID task = UUID.randomUUID();
  final OffsetDateTime started = OffsetDateTime.now(ZoneOffset.UTC);
  boolean starting = true;

  /** Lets the next acquire take the stream over again, unless a later task is connected. */
  public void takeOverIfAbandoned() {
    starting = true;
  }
}
