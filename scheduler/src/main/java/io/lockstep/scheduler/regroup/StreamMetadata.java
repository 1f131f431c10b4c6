package io.lockstep.scheduler.regroup;

import io.lockstep.protocol.ControlMessage;
import io.lockstep.protocol.ControlMessageCodec;
import io.lockstep.protocol.ServerIdentity;
import io.lockstep.protocol.TableSchema;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentSkipListMap;
import org.jspecify.annotations.Nullable;

/**
 * The table schemas and server identities that a sink has seen. They are learnt from any record, a
 * duplicate too, and a record waits until those that it refers to are known. The task's thread adds
 * to it, and any thread may read.
 */
public final class StreamMetadata {
  private final Map<Long, TableSchema> schemas = new ConcurrentHashMap<>();
  private final NavigableMap<Long, ServerIdentity> servers = new ConcurrentSkipListMap<>();
  private final List<String> unsaved = new ArrayList<>();
  private boolean foreignRecords;

  /** Starts from the control messages that were saved with a checkpoint. */
  public StreamMetadata(List<String> saved) {
    saved.forEach(this::learn);
    unsaved.clear();
  }

  public void learn(String json) {
    ControlMessageCodec.read(json).ifPresent(message -> learn(json, message));
  }

  /** Keeps a control message if it is a schema or an identity, and says whether it was new. */
  public boolean learn(String json, ControlMessage message) {
    boolean isNew =
        message instanceof TableSchema schema
            ? learn(ControlMessageCodec.schemaId(json), schema)
            : message instanceof ServerIdentity server
                && servers.putIfAbsent(server.epoch(), server) == null;
    foreignRecords |= message instanceof ServerIdentity identity && identity.foreignTopics();
    if (isNew) {
      unsaved.add(json);
    }
    return isNew;
  }

  /** Keeps a schema that came in no control message, and so is not saved. */
  public boolean learn(long id, TableSchema schema) {
    return schemas.putIfAbsent(id, schema) == null;
  }

  /** The messages that were new since the last call, to save with a checkpoint. */
  public List<String> takeUnsaved() {
    List<String> taken = List.copyOf(unsaved);
    unsaved.clear();
    return taken;
  }

  public @Nullable TableSchema schema(long id) {
    return schemas.get(id);
  }

  @Nullable ServerIdentity server(long epoch) {
    return servers.get(epoch);
  }

  /** Whether any source epoch has written records for other consumers alone. */
  public boolean hasForeignRecords() {
    return foreignRecords;
  }

  /** The server that the latest source epoch reads from. */
  public Optional<ServerIdentity> newestServer() {
    return Optional.ofNullable(servers.lastEntry()).map(Map.Entry::getValue);
  }
}
