package io.lockstep.protocol;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Arrays;

/**
 * A growing array of bytes. Unlike {@code ByteArrayOutputStream} it takes no lock for each byte.
 */
public final class ByteBuilder {
  private byte[] bytes;
  private int size;

  public ByteBuilder(int capacity) {
    bytes = new byte[capacity];
  }

  /**
   * A table for {@link #escapeFrom}, in which each of {@code special} stands for the letter at its
   * index.
   */
  public static byte[] escapes(String special, String letters) {
    byte[] table = new byte[256];
    for (int i = 0; i < special.length(); i++) {
      table[special.charAt(i)] = (byte) letters.charAt(i);
    }
    return table;
  }

  public int size() {
    return size;
  }

  public void truncate(int newSize) {
    size = newSize;
  }

  public ByteBuilder append(int oneByte) {
    reserve(1);
    bytes[size++] = (byte) oneByte;
    return this;
  }

  public ByteBuilder append(byte[] more) {
    return append(more, 0, more.length);
  }

  public ByteBuilder append(byte[] more, int from, int to) {
    reserve(to - from);
    System.arraycopy(more, from, bytes, size, to - from);
    size += to - from;
    return this;
  }

  /** Appends what another builder has from an index on. */
  public ByteBuilder append(ByteBuilder other, int from) {
    return append(other.bytes, from, other.size);
  }

  /**
   * Appends an unsigned number, seven bits to a byte and the lowest first. The high bit says that
   * more follow.
   */
  public ByteBuilder appendVarint(long number) {
    long rest = number;
    for (; (rest & ~0x7FL) != 0; rest >>>= 7) {
      append((int) rest | 0x80);
    }
    return append((int) rest);
  }

  /**
   * From an index on, replaces each byte that has a letter in the table by a backslash and that
   * letter.
   */
  public void escapeFrom(int start, byte[] table) {
    int extra = 0;
    for (int i = start; i < size; i++) {
      extra += table[bytes[i] & 0xFF] == 0 ? 0 : 1;
    }
    reserve(extra);
    int from = size;
    size += extra;
    for (int to = size; to > from; ) {
      byte next = bytes[--from];
      byte letter = table[next & 0xFF];
      bytes[--to] = letter == 0 ? next : letter;
      if (letter != 0) {
        bytes[--to] = '\\';
      }
    }
  }

  private void reserve(int more) {
    if (more > bytes.length - size) {
      bytes = Arrays.copyOf(bytes, Math.max(Math.addExact(size, more), 2 * bytes.length));
    }
  }

  public byte[] toArray() {
    return Arrays.copyOf(bytes, size);
  }

  /** The bytes as UTF-8 text. */
  @Override
  public String toString() {
    return new String(bytes, 0, size, UTF_8);
  }
}
