package io.lockstep.scheduler.batch;

/** A set of conflict keys, unboxed because a batch adds and looks up one for every row. */
final class KeySet {
  private long[] slots;
  private int size;

  KeySet(int expected) {
    slots = new long[Integer.highestOneBit(Math.max(expected, 2)) * 4];
  }

  void add(long key) {
    int slot = find(key | 1);
    if (slots[slot] == 0) {
      slots[slot] = key | 1;
      if (++size * 2 > slots.length) {
        grow();
      }
    }
  }

  boolean contains(long key) {
    return size > 0 && slots[find(key | 1)] != 0;
  }

  /** The slot that has the key, or the empty one where it belongs. Keys are odd; 0 is empty. */
  private int find(long key) {
    int mask = slots.length - 1;
    int slot = (int) (key >>> 24) & mask;
    while (slots[slot] != 0 && slots[slot] != key) {
      slot = (slot + 1) & mask;
    }
    return slot;
  }

  private void grow() {
    long[] old = slots;
    slots = new long[old.length * 2];
    for (long key : old) {
      if (key != 0) {
        slots[find(key)] = key;
      }
    }
  }

  boolean isEmpty() {
    return size == 0;
  }
}
