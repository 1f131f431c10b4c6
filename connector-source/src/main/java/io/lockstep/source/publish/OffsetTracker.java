package io.lockstep.source.publish;

import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Where the next epoch starts, and how far the slot may be moved. */
public final class OffsetTracker {
  /** How an epoch gets past WAL that the server cannot decode. */
  public enum Workaround {
    NONE,
    /**
     * Retry without logical messages. Any role can emit one whose prefix is not valid text, and
     * that must not force a reload.
     */
    WITHOUT_MESSAGES,
    SKIP_AND_RELOAD
  }

  private final Store store;
  private final String prefix;

  // Only the capture thread touches these.
  private @Nullable SourceOffset delivered;
  private long lastEpoch;
  private boolean slotOwned;
  private Workaround workaround = Workaround.NONE;

  private volatile @Nullable SourceOffset stored;

  /** Connect's offset store. */
  public interface Store {
    @Nullable Map<String, ?> offset(Map<String, String> partition);
  }

  public OffsetTracker(Store store, String prefix) {
    this.store = store;
    this.prefix = prefix;
  }

  /** What Connect has stored under another source partition. */
  public @Nullable Map<String, ?> stored(Map<String, String> partition) {
    return store.offset(partition);
  }

  /** Reads Connect's offset store. Any thread may call it. */
  public void readBack() {
    Map<String, ?> found = store.offset(SourceOffset.partition(prefix));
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

  /** Records how the next epoch should get past WAL that the server cannot decode. */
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

  /** The id of a new epoch, and of any generation that it begins: the time, kept increasing. */
  public long nextEpoch(long clockMillis) {
    SourceOffset known = stored;
    lastEpoch = Math.max(clockMillis, Math.max(lastEpoch, known == null ? 0 : known.epoch()) + 1);
    return lastEpoch;
  }

  /** The LSN of the stored offset, from which a later task would resume this generation, or 0. */
  public long storedLsn(long generation) {
    SourceOffset known = stored;
    return known != null
            && known.generation() == generation
            && known.phase() != SourceOffset.Phase.LOADING
        ? known.position().lsn()
        : 0;
  }
}
