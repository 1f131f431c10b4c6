package io.lockstep.source.format;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import io.lockstep.protocol.ControlMessageCodec;
import io.lockstep.protocol.RecordType;
import io.lockstep.protocol.Row;
import io.lockstep.source.wal.WalMessage;
import java.util.HashSet;
import java.util.Set;
import java.util.stream.IntStream;

/** The keys of the rows that have changed since a snapshot. */
public final class ChangedKeys {
  /** Bounds their memory to about 12 MB. */
  private static final int MOST_KEYS = 250_000;

  private final Set<Long> hashes = new HashSet<>();

  /** Returns false if there are too many. */
  public boolean add(TableFormat table, WalMessage.RowChange change) {
    // Each update or delete shows the key that it took from the snapshot. A new key is not in that.
    if (!table.key().isEmpty() && change.op() != RecordType.INSERT) {
      hashes.add(
          hash(table, change.before() != null ? change.before() : requireNonNull(change.after())));
    }
    return hashes.size() <= MOST_KEYS;
  }

  public boolean has(TableFormat table, Row row) {
    return !hashes.isEmpty() && hashes.contains(hash(table, row));
  }

  private static long hash(TableFormat table, Row row) {
    Row key = RowEvents.key(table, row, null);
    return ControlMessageCodec.digest(
        IntStream.range(0, key.size())
            .mapToObj(key::get)
            .collect(joining("\0", table.topic() + "\0", "")));
  }
}
