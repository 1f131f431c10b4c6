package io.lockstep.protocol.regroup;

import io.lockstep.protocol.Origin;
import io.lockstep.protocol.Shape;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The shapes and origins that a sink has seen. They are learnt from any record, a duplicate too,
 * and a record waits until those that it refers to are known. One thread owns it.
 */
public final class Facts {
  private final Map<Long, Shape> shapes = new HashMap<>();
  private final Map<Long, Origin> origins = new HashMap<>();

  /** Learns a shape by its id, and says whether it was new. */
  public boolean learn(long id, Shape shape) {
    return shapes.putIfAbsent(id, shape) == null;
  }

  /** Learns an origin, and says whether it was new. */
  public boolean learn(Origin origin) {
    return origins.putIfAbsent(origin.run(), origin) == null;
  }

  public @Nullable Shape shape(long id) {
    return shapes.get(id);
  }

  @Nullable Origin origin(long run) {
    return origins.get(run);
  }
}
