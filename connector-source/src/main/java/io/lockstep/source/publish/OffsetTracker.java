package io.lockstep.source.publish;

import java.util.Map;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Where the next epoch starts, and how far the slot may be moved. */
public final class OffsetTracker {
  /** How an epoch gets past WAL that the server cannot decode. */
  public enum Workaround {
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
  private @Nullable SourceOffset delivered;
  private long lastEpoch;
  private boolean slotOwned;
  private Workaround workaround = Workaround.NONE;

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
    if (delivered == null) {
      readBack();
      return stored;
    }
    return delivered;
  }

  public void advance(SourceOffset offset) {
    delivered = offset;
  }

  /** The latest offset that is known without asking Connect. */
  public @Nullable SourceOffset known() {
    return delivered == null ? stored : delivered;
  }

  /** The WAL after the latest offset has something that the server cannot decode. */
  public void markUndecodable(Workaround next) {
    workaround = next;
  }

  public Workaround takeWorkaround() {
    Workaround taken = workaround;
    workaround = Workaround.NONE;
    return taken;
  }

  public void markSlotOwned() {
    slotOwned = true;
  }

  public boolean isSlotOwned() {
    return slotOwned;
  }

  public boolean isFirstEpoch() {
    return delivered == null;
  }

  /** An id for an epoch, and for any stream that it opens: the time, but never an earlier one. */
  public long nextEpoch(long clockMillis) {
    SourceOffset known = stored;
    lastEpoch = Math.max(clockMillis, Math.max(lastEpoch, known == null ? 0 : known.epoch()) + 1);
    return lastEpoch;
  }

  /** The position of the stream from which any later task would start, or 0 if there is none. */
  public long durable(long generation) {
    SourceOffset known = stored;
    return known != null
            && known.generation() == generation
            && known.phase() != SourceOffset.Phase.LOADING
        ? known.position().lsn()
        : 0;
  }
}
