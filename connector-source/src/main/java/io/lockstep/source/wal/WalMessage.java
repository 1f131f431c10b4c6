package io.lockstep.source.wal;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.RecordType;
import io.lockstep.protocol.Row;
import java.nio.ByteBuffer;
import java.sql.SQLException;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The messages of pgoutput and the WAL sender, with the fields that this connector uses. */
public sealed interface WalMessage {
  /** Takes messages, in order. */
  interface Handler {
    void accept(WalMessage message) throws SQLException, InterruptedException;
  }

  /** Every commit before {@code lsn} has been sent, unless a transaction is open. */
  record KeepAlive(long lsn) implements WalMessage {}

  /** A transaction, whose commit record starts at {@code commitLsn}. */
  record Begin(long commitLsn, long micros, long xid) implements WalMessage {}

  record Commit(long endLsn) implements WalMessage {}

  /** pgoutput's Origin message: the open transaction has a replication origin. */
  record ReplicatedFrom(String name, long lsn) implements WalMessage {}

  /** A table as it was when the changes that follow were made. */
  record Relation(long oid, QualifiedName name, char identity, List<Field> fields)
      implements WalMessage {
    public List<String> fieldNames() {
      return fields.stream().map(Field::name).toList();
    }
  }

  /** A column of a {@link Relation}. */
  record Field(String name, long type, int modifier, boolean identifying) {}

  /** An insert has no {@code before}, and a delete no {@code after}; an update may lack before. */
  record RowChange(long lsn, RecordType op, long oid, @Nullable Row before, @Nullable Row after)
      implements WalMessage {}

  record Truncate(long lsn, List<Long> oids) implements WalMessage {}

  /**
   * What {@code pg_logical_emit_message} wrote. The content may be in any encoding, so it has a
   * char for each byte.
   */
  record Emitted(MessageKind kind, String prefix, long lsn, boolean transactional, String content)
      implements WalMessage {
    public Emitted(MessageKind kind, String content) {
      this(kind, kind.prefix, 0, true, content);
    }

    public byte[] bytes() {
      return content.getBytes(ISO_8859_1);
    }
  }

  /** Until the {@link StreamStop}, the messages are of a transaction that has not ended. */
  record StreamStart(long xid) implements WalMessage {}

  record StreamStop() implements WalMessage {}

  /** An unparsed message of a transaction in progress, with its xid or its subtransaction's. */
  record Streamed(long xid, long lsn, ByteBuffer bytes) implements WalMessage {
    public WalMessage message() {
      return PgOutputDecoder.parse(lsn, bytes.duplicate());
    }
  }

  record StreamCommit(Begin begin, Commit commit) implements WalMessage {}

  /** A subtransaction is rolled back; or, if the two are equal, the whole transaction. */
  record StreamAbort(long xid, long subXid) implements WalMessage {}

  /** A message that changes nothing here. */
  record Ignored() implements WalMessage {}
}
