package io.lockstep.scheduler.regroup;

import io.lockstep.protocol.ServerIdentity;
import io.lockstep.protocol.TableSchema;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The shapes and origins that a sink has seen. They are learnt from any record, a duplicate too,
 * and a record waits until those that it refers to are known. One thread owns it.
 */
public final class StreamMetadata {
  private final Map<Long, TableSchema> schemas = new HashMap<>();
  private final Map<Long, ServerIdentity> servers = new HashMap<>();

  /** Learns a shape by its id, and says whether it was new. */
  public boolean learn(long id, TableSchema schema) {
    return schemas.putIfAbsent(id, schema) == null;
  }

  /** Learns an origin, and says whether it was new. */
  public boolean learn(ServerIdentity server) {
    return servers.putIfAbsent(server.run(), server) == null;
  }

  public @Nullable TableSchema shape(long id) {
    return schemas.get(id);
  }

  @Nullable ServerIdentity origin(long run) {
    return servers.get(run);
  }
}
