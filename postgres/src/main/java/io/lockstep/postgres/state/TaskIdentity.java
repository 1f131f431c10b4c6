package io.lockstep.postgres.state;

import java.time.OffsetDateTime;
import java.time.ZoneOffset;
import java.util.UUID;

/** One start of a task. It takes a stream over once, and after that may only renew its claim. */
public final class TaskIdentity {
  final UUID task = UUID.randomUUID();
  final OffsetDateTime started = OffsetDateTime.now(ZoneOffset.UTC);
  boolean starting = true;

  /** Lets the next claim succeed as a first one does: unless a later task is connected. */
  public void takeOverIfAbandoned() {
    starting = true;
  }
}
