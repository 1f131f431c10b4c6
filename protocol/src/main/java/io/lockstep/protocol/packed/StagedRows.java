package io.lockstep.protocol.packed;

import io.lockstep.protocol.RowEvent;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;

/** Row changes as the text that a sink stages: one packed value, in base64. One thread owns it. */
public final class StagedRows {
  private static final int FULL_BYTES = 96 << 10;

  private final PackedWriter writer = new PackedWriter();

  public void add(RowEvent event) {
    writer.add(event);
  }

  public boolean isEmpty() {
    return writer.isEmpty();
  }

  public boolean isFull() {
    return writer.weight() >= FULL_BYTES;
  }

  /** Returns the text, and begins the next. */
  public String finish() {
    return Base64.getEncoder().encodeToString(writer.finish(""));
  }

  /**
   * Reads what {@link #finish} returned.
   *
   * @throws IllegalArgumentException if it is damaged
   */
  public static List<RowEvent> read(String text) {
    List<RowEvent> events = new ArrayList<>();
    new PackedReader(Base64.getDecoder().decode(text)).read(events::add);
    return events;
  }
}
