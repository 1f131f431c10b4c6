package io.lockstep.source.speculation;

import io.lockstep.source.wal.PgOutputDecoder;
import io.lockstep.source.wal.WalMessage;
import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.sql.SQLException;

/**
 * The changes of a transaction in progress, on disk. The file has no name once it is open, so
 * nothing is left of it after a crash. A rollback cuts its end off.
 *
 * <p>An entry is a length and a message. Where a subtransaction first writes, there is a mark: a
 * negative length, and the mark before. So the marks take no memory, however many there are.
 */
final class Spool implements AutoCloseable {
  private static final int BUFFER_BYTES = 1 << 16;
  private static final int MARK = -1;
  private static final int MARK_BYTES = Integer.BYTES + 2 * Long.BYTES;

  private final FileChannel file;
  private final DataOutputStream out;
  private long size;
  private int depth;
  private long markAt;
  private long markXid;

  static Spool open(Path folder, long xid) throws IOException {
    Files.createDirectories(folder);
    return new Spool(
        FileChannel.open(
            Files.createTempFile(folder, "lockstep-", ".spool"),
            StandardOpenOption.READ,
            StandardOpenOption.WRITE,
            StandardOpenOption.DELETE_ON_CLOSE),
        xid);
  }

  private Spool(FileChannel file, long xid) {
    this.file = file;
    out =
        new DataOutputStream(
            new BufferedOutputStream(Channels.newOutputStream(file), BUFFER_BYTES));
    markXid = xid;
  }

  /** Compares two xids, allowing for their 32-bit wraparound. */
  private static boolean precedes(long xid, long other) {
    return (int) (xid - other) < 0;
  }

  void add(WalMessage.Streamed change) throws IOException {
    if (precedes(markXid, change.xid())) {
      out.writeInt(MARK);
      out.writeLong(markAt);
      out.writeLong(markXid);
      markAt = size;
      markXid = change.xid();
      size += MARK_BYTES;
      depth++;
    }
    out.writeInt(change.bytes().remaining());
    out.writeLong(change.lsn());
    out.write(change.bytes().array(), change.bytes().position(), change.bytes().remaining());
    size += Integer.BYTES + Long.BYTES + change.bytes().remaining();
  }

  /** Truncates the file to where a subtransaction began. All that follows was written inside it. */
  void rollBack(long xid) throws IOException {
    out.flush();
    for (; depth > 0 && !precedes(markXid, xid); depth--) {
      size = markAt;
      DataInputStream mark =
          new DataInputStream(Channels.newInputStream(file.position(size + Integer.BYTES)));
      markAt = mark.readLong();
      markXid = mark.readLong();
    }
    file.truncate(size).position(size);
  }

  /** How many subtransaction marks precede the latest change: its savepoint depth. */
  int depth() {
    return depth;
  }

  long size() {
    return size;
  }

  void read(WalMessage.Handler reader) throws IOException, SQLException, InterruptedException {
    out.flush();
    DataInputStream in =
        new DataInputStream(
            new BufferedInputStream(Channels.newInputStream(file.position(0)), BUFFER_BYTES));
    for (long left = size; left > 0; ) {
      int length = in.readInt();
      if (length == MARK) {
        in.skipNBytes(MARK_BYTES - Integer.BYTES);
        left -= MARK_BYTES;
      } else {
        long lsn = in.readLong();
        byte[] bytes = new byte[length];
        in.readFully(bytes);
        reader.accept(PgOutputDecoder.parse(lsn, ByteBuffer.wrap(bytes)));
        left -= Integer.BYTES + Long.BYTES + length;
      }
    }
  }

  @Override
  public void close() throws IOException {
    file.close();
  }
}
