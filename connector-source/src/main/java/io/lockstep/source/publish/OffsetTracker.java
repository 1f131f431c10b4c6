package io.lockstep.source.publish;

import java.util.Map;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Where the next run starts, and how far the slot may be moved. */
public final class OffsetTracker {
  /** How a run gets past WAL that the server cannot decode. */
  public enum Detour {
    NONE,
    /**
     * Any role can write a logical message whose prefix is not valid text, and that must cost no
     * reload.
     */
    WITHOUT_MESSAGES,
    SKIP_AND_RELOAD
  }

  private final Supplier<@Nullable Map<String, ?>> store;

  // Only the capture thread touches these.
  private @Nullable SourceOffset receipted;
  private long lastRun;
  private boolean slotOwned;
  private Detour detour = Detour.NONE;

  private volatile @Nullable SourceOffset stored;

  public OffsetTracker(Supplier<@Nullable Map<String, ?>> store) {
    this.store = store;
  }

  /** Reads Connect's offset store. Any thread may call it. */
  public void readBack() {
    Map<String, ?> found = store.get();
    stored = found == null ? null : SourceOffset.parse(found);
  }

  /** The latest offset of this task, or else the stored one. */
  public @Nullable SourceOffset latest() {
    if (receipted == null) {
      readBack();
      return stored;
    }
    return receipted;
  }

  public void advance(SourceOffset offset) {
    receipted = offset;
  }

  /** The latest offset that is known without asking Connect. */
  public @Nullable SourceOffset known() {
    return receipted == null ? stored : receipted;
  }

  /** The WAL after the latest offset has something that the server cannot decode. */
  public void markUndecodable(Detour next) {
    detour = next;
  }

  public Detour takeDetour() {
    Detour taken = detour;
    detour = Detour.NONE;
    return taken;
  }

  public void markSlotOwned() {
    slotOwned = true;
  }

  public boolean isSlotOwned() {
    return slotOwned;
  }

  public boolean isFirstRun() {
    return receipted == null;
  }

  /** An id for a run, and for any stream that it opens: the time, but never an earlier one. */
  public long nextRun(long clockMillis) {
    SourceOffset known = stored;
    lastRun = Math.max(clockMillis, Math.max(lastRun, known == null ? 0 : known.run()) + 1);
    return lastRun;
  }

  /** The position of the stream from which any later task would start, or 0 if there is none. */
  public long durable(long stream) {
    SourceOffset known = stored;
    return known != null && known.stream() == stream && known.phase() != SourceOffset.Phase.LOADING
        ? known.position().lsn()
        : 0;
  }
}
