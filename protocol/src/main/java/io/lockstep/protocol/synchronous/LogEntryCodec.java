package io.lockstep.protocol.synchronous;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/**
 * The bytes of a {@link LogEntry}. Numbers are big-endian, and texts are UTF-8 with a zero after
 * them.
 *
 * <pre>
 * entry     = "LSC" version:1 kind:1 micros:8 installation:8 node body
 * kind 'P'  : id:8 xid:8 index:4 count:4 rows
 * kind 'C'  : round:8 n:4 id:8 * n  m:4 id:8 * m
 * kind 'H'  : nothing
 * </pre>
 *
 * A node's function {@code lockstep.send} writes the same, after a signature.
 */
public final class LogEntryCodec {
  /** The most bytes of rows in one proposal. */
  public static final int MOST_ROW_BYTES = 16 << 20;

  private static final int MAGIC = 0x4C5343;
  private static final int VERSION = 1;

  private LogEntryCodec() {}

  public static boolean isEntry(byte[] bytes) {
    return bytes.length >= Integer.BYTES && ByteBuffer.wrap(bytes).getInt() >> 8 == MAGIC;
  }

  /** Reads an entry, and throws {@link IllegalArgumentException} with the cause if it cannot. */
  public static LogEntry read(byte[] bytes) {
    if (!isEntry(bytes)) {
      throw new IllegalArgumentException(
          "no node wrote it. To pass over such records, set unstamped.records=ignore on every node's sink");
    }
    ByteBuffer in = ByteBuffer.wrap(bytes);
    if ((in.getInt() & 0xFF) != VERSION) {
      throw new IllegalArgumentException("a later release wrote it. Upgrade the sink");
    }
    try {
      byte kind = in.get();
      long micros = in.getLong();
      long installation = in.getLong();
      LogEntry.Sender sender = new LogEntry.Sender(text(in), installation, micros);
      return switch (kind) {
        case 'P' ->
            new LogEntry.Piece(
                sender, in.getLong(), in.getLong(), in.getInt(), in.getInt(), in.slice());
        case 'C' -> new LogEntry.Claim(sender, in.getLong(), ids(in), ids(in));
        case 'H' -> new LogEntry.Heartbeat(sender);
        default -> throw new IllegalArgumentException("its kind is unknown. Upgrade the sink");
      };
    } catch (BufferUnderflowException e) {
      throw new IllegalArgumentException(
          "it is cut short. Remove whatever changes records on their way", e);
    }
  }

  static String text(ByteBuffer in) {
    int start = in.position();
    int length = 0;
    while (in.get() != 0) {
      length++;
    }
    return new String(in.array(), in.arrayOffset() + start, length, UTF_8);
  }

  private static List<Long> ids(ByteBuffer in) {
    List<Long> ids = new ArrayList<>();
    for (int left = in.getInt(); left > 0; left--) {
      ids.add(in.getLong());
    }
    return ids;
  }

  public static byte[] write(LogEntry entry) {
    byte[] node = entry.sender().node().getBytes(UTF_8);
    byte[] body =
        entry instanceof LogEntry.Piece piece
            ? pieceBody(piece)
            : entry instanceof LogEntry.Claim claim
                ? claimBody(claim.round(), claim.commits(), claim.drops())
                : new byte[0];
    return ByteBuffer.allocate(22 + node.length + body.length)
        .putInt(MAGIC << 8 | VERSION)
        .put(
            (byte)
                (entry instanceof LogEntry.Piece
                    ? 'P'
                    : entry instanceof LogEntry.Claim ? 'C' : 'H'))
        .putLong(entry.sender().micros())
        .putLong(entry.sender().installation())
        .put(node)
        .put((byte) 0)
        .put(body)
        .array();
  }

  private static byte[] pieceBody(LogEntry.Piece piece) {
    return ByteBuffer.allocate(24 + piece.rows().remaining())
        .putLong(piece.id())
        .putLong(piece.xid())
        .putInt(piece.index())
        .putInt(piece.count())
        .put(piece.rows().duplicate())
        .array();
  }

  public static byte[] claimBody(long round, List<Long> commits, List<Long> drops) {
    ByteBuffer out =
        ByteBuffer.allocate(16 + Long.BYTES * (commits.size() + drops.size())).putLong(round);
    for (List<Long> ids : List.of(commits, drops)) {
      out.putInt(ids.size());
      ids.forEach(out::putLong);
    }
    return out.array();
  }
}
