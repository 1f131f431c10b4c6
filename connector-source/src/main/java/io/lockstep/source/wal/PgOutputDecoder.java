package io.lockstep.source.wal;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.lockstep.protocol.Lsn;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.RecordType;
import io.lockstep.protocol.Row;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import org.apache.kafka.connect.errors.ConnectException;

/** Parses versions 1 and 2 of pgoutput's protocol, with values as text. */
public final class PgOutputDecoder {
  /** PostgreSQL counts time from 2000. */
  static final long EPOCH_MICROS = 946_684_800_000_000L;

  private PgOutputDecoder() {}

  public static WalMessage parse(long lsn, ByteBuffer in) {
    char tag = (char) in.get();
    return switch (tag) {
      case 'B' -> new WalMessage.Begin(in.getLong(), in.getLong() + EPOCH_MICROS, unsigned(in));
      case 'C' -> new WalMessage.Commit(in.getLong(in.position() + 9));
      case 'O' -> {
        long originLsn = in.getLong();
        yield new WalMessage.ReplicatedFrom(string(in), originLsn);
      }
      case 'R' -> relation(in);
      case 'I' -> row(lsn, RecordType.INSERT, in);
      case 'U' -> row(lsn, RecordType.UPDATE, in);
      case 'D' -> row(lsn, RecordType.DELETE, in);
      case 'T' -> truncate(lsn, in);
      case 'M' -> emitted(in);
      case 'Y' -> new WalMessage.Ignored();
      case 'S' -> new WalMessage.StreamStart(unsigned(in));
      case 'E' -> new WalMessage.StreamStop();
      case 'A' -> new WalMessage.StreamAbort(unsigned(in), unsigned(in));
      case 'c' -> streamCommit(in);
      default ->
          throw new ConnectException(
              "pgoutput sent a message of the unknown kind '" + tag + "' at " + Lsn.format(lsn));
    };
  }

  /**
   * Parses a message between a stream's start and its stop, where a change has its xid after its
   * tag.
   */
  static WalMessage parseStreamed(long lsn, ByteBuffer in) {
    int start = in.position();
    byte tag = in.get(start);
    if (tag == 'E' || tag == 'O') {
      return parse(lsn, in);
    }
    long xid = unsigned(in.position(start + 1));
    return new WalMessage.Streamed(
        xid, lsn, in.put(start + Integer.BYTES, tag).position(start + Integer.BYTES));
  }

  private static WalMessage streamCommit(ByteBuffer in) {
    long xid = unsigned(in);
    in.get();
    long commitLsn = in.getLong();
    long endLsn = in.getLong();
    return new WalMessage.StreamCommit(
        new WalMessage.Begin(commitLsn, in.getLong() + EPOCH_MICROS, xid),
        new WalMessage.Commit(endLsn));
  }

  private static WalMessage relation(ByteBuffer in) {
    long oid = unsigned(in);
    QualifiedName name = new QualifiedName(string(in), string(in));
    char identity = (char) in.get();
    List<WalMessage.Field> fields = new ArrayList<>();
    for (int left = in.getShort(); left > 0; left--) {
      boolean identifying = (in.get() & 1) != 0;
      fields.add(new WalMessage.Field(string(in), unsigned(in), in.getInt(), identifying));
    }
    return new WalMessage.Relation(oid, name, identity, fields);
  }

  private static WalMessage row(long lsn, RecordType op, ByteBuffer in) {
    long oid = unsigned(in);
    if (in.get() == 'N') {
      return new WalMessage.RowChange(lsn, op, oid, null, tuple(in));
    }
    Row before = tuple(in);
    return new WalMessage.RowChange(
        lsn, op, oid, before, in.hasRemaining() && in.get() == 'N' ? tuple(in) : null);
  }

  /** Finds a tuple's values, which stay in the message. */
  private static Row tuple(ByteBuffer in) {
    int size = in.getShort();
    int[] ranges = new int[2 * size];
    BitSet unchanged = null;
    for (int i = 0; i < size; i++) {
      byte kind = in.get();
      if (kind == 't') {
        int length = in.getInt();
        ranges[2 * i] = in.arrayOffset() + in.position();
        ranges[2 * i + 1] = ranges[2 * i] + length;
        in.position(in.position() + length);
      } else {
        ranges[2 * i] = Row.NULL;
        ranges[2 * i + 1] = Row.NULL;
      }
      if (kind == 'u') {
        unchanged = unchanged == null ? new BitSet() : unchanged;
        unchanged.set(i);
      }
    }
    return Row.ofBytes(in.array(), ranges, unchanged);
  }

  private static WalMessage truncate(long lsn, ByteBuffer in) {
    int count = in.getInt();
    in.get();
    List<Long> oids = new ArrayList<>();
    while (oids.size() < count) {
      oids.add(unsigned(in));
    }
    return new WalMessage.Truncate(lsn, oids);
  }

  private static WalMessage emitted(ByteBuffer in) {
    boolean transactional = in.get() == 1;
    long lsn = in.getLong();
    String prefix = string(in);
    int length = in.getInt();
    return new WalMessage.Emitted(
        MessageKind.of(prefix),
        prefix,
        lsn,
        transactional,
        new String(in.array(), in.arrayOffset() + in.position(), length, ISO_8859_1));
  }

  private static long unsigned(ByteBuffer in) {
    return Integer.toUnsignedLong(in.getInt());
  }

  private static String string(ByteBuffer in) {
    int length = 0;
    while (in.get(in.position() + length) != 0) {
      length++;
    }
    String string = text(in, length);
    in.get();
    return string;
  }

  private static String text(ByteBuffer in, int length) {
    String text = new String(in.array(), in.arrayOffset() + in.position(), length, UTF_8);
    in.position(in.position() + length);
    return text;
  }
}
