package io.lockstep.source.publish;

import io.lockstep.protocol.Lsn;
import io.lockstep.protocol.ServerIdentity;
import io.lockstep.protocol.StreamPosition;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.kafka.connect.errors.ConnectException;

/**
 * Where an epoch may start: a unit boundary for which a watermark has been sent.
 *
 * @param tables the captured tables at that position, as {@code CapturedTables.write} encodes them
 * @param slot the replication slot's name, or empty if the stored offset has none
 * @param failover whether that is a failover slot
 * @param upgraded as in {@link ServerIdentity}
 */
public record SourceOffset(
    long generation,
    long epoch,
    Phase phase,
    StreamPosition position,
    String system,
    long timeline,
    String tables,
    String slot,
    boolean failover,
    Map<String, Long> upgraded) {
  private static final long VERSION = 1;
  private static final String UPGRADED = "upgraded.";

  public SourceOffset(
      long generation,
      long epoch,
      Phase phase,
      StreamPosition position,
      String system,
      long timeline,
      String tables,
      String slot) {
    this(generation, epoch, phase, position, system, timeline, tables, slot, false, Map.of());
  }

  /** How far the stream's initial load has come. */
  public enum Phase {
    /** The load is incomplete. Only a note in the WAL lets a later epoch go on with it. */
    LOADING,
    /** Kafka has every snapshot chunk, but perhaps not the unit that says so. */
    LOADED,
    STREAMING
  }

  public static Map<String, String> partition(String prefix) {
    return Map.of("lockstep", prefix);
  }

  public SourceOffset at(Phase newPhase, StreamPosition newPosition, String newTables) {
    return new SourceOffset(
        generation,
        epoch,
        newPhase,
        newPosition,
        system,
        timeline,
        newTables,
        slot,
        failover,
        upgraded);
  }

  /** The same position on the server that pg_upgrade has made, whose slot starts at an LSN. */
  public SourceOffset afterUpgrade(ServerIdentity server, long slotStart, String newTables) {
    Map<String, Long> systems = new HashMap<>(upgraded);
    systems.put(system, slotStart);
    return new SourceOffset(
        generation,
        epoch,
        phase,
        position,
        server.system(),
        server.timeline(),
        newTables,
        slot,
        failover,
        systems);
  }

  /** Whether the WAL from here to an LSN has no change, since pg_upgrade began a slot there. */
  public boolean isEmptyUpTo(long lsn) {
    return upgraded.containsValue(lsn);
  }

  public SourceOffset inEpoch(long later) {
    return new SourceOffset(
        generation, later, phase, position, system, timeline, tables, slot, failover, upgraded);
  }

  public Map<String, Object> toMap() {
    Map<String, Object> fields =
        new HashMap<>(
            Map.of(
                "version",
                VERSION,
                "stream",
                generation,
                "run",
                epoch,
                "phase",
                phase.name(),
                "lsn",
                Lsn.format(position.lsn()),
                "step",
                position.sequence(),
                "system",
                system,
                "timeline",
                timeline,
                "tables",
                tables));
    if (!slot.isEmpty()) {
      fields.put("slot", slot);
    }
    if (failover) {
      fields.put("failover", true);
    }
    upgraded.forEach((old, end) -> fields.put(UPGRADED + old, Lsn.format(end)));
    return fields;
  }

  public static SourceOffset parse(Map<String, ?> stored) {
    if (!(stored.get("version") instanceof Number version) || version.longValue() != VERSION) {
      throw new ConnectException(
          "The offset has version %s, and this release reads version %s. Use the release that wrote it, or reset the connector's offsets."
              .formatted(stored.get("version"), VERSION));
    }
    try {
      return new SourceOffset(
          field(stored, "stream", Number.class).longValue(),
          field(stored, "run", Number.class).longValue(),
          Phase.valueOf(field(stored, "phase", String.class)),
          new StreamPosition(
              Lsn.parse(field(stored, "lsn", String.class)),
              field(stored, "step", Number.class).longValue()),
          field(stored, "system", String.class),
          field(stored, "timeline", Number.class).longValue(),
          field(stored, "tables", String.class),
          stored.containsKey("slot") ? field(stored, "slot", String.class) : "",
          Boolean.TRUE.equals(stored.get("failover")),
          stored.keySet().stream()
              .filter(key -> key.startsWith(UPGRADED))
              .collect(
                  Collectors.toMap(
                      key -> key.substring(UPGRADED.length()),
                      key -> Lsn.parse(field(stored, key, String.class)))));
    } catch (IllegalArgumentException e) {
      throw new ConnectException(
          "The offset is not one that this connector wrote: %s. Put back an offset as GET /connectors/{name}/offsets gave it, or reset the offsets."
              .formatted(e.getMessage()),
          e);
    }
  }

  private static <T> T field(Map<String, ?> stored, String name, Class<T> type) {
    Object value = stored.get(name);
    if (value == null || !type.isInstance(value)) {
      throw new IllegalArgumentException("'" + name + "' is missing or of the wrong type");
    }
    return type.cast(value);
  }

  /** Whether this offset is for that server and slot. An offset with no slot matches any slot. */
  public boolean isOf(String otherSystem, String otherSlot) {
    return system.equals(otherSystem) && (slot.isEmpty() || slot.equals(otherSlot));
  }
}
