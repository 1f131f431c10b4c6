package io.lockstep.source.format;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import io.lockstep.protocol.ControlMessageCodec;
import io.lockstep.protocol.RecordType;
import io.lockstep.protocol.Row;
import io.lockstep.source.publish.Publisher;
import io.lockstep.source.wal.WalMessage;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;

/**
 * Writes a staged reload to the tables' topics. It leaves out the snapshot's rows whose keys have
 * changed since, so that the last record of a key is its latest state.
 */
final class KeyedStagedEvents implements StagedEvents {
  /** Bounds the memory of the keys to about 12 MB. */
  private static final int MOST_KEYS = 250_000;

  private final KeyedEmitter events;
  private final Publisher publisher;
  private final Set<Long> changedKeys = new HashSet<>();

  KeyedStagedEvents(KeyedEmitter events, Publisher publisher) {
    this.events = events;
    this.publisher = publisher;
  }

  @Override
  public boolean change(TableFormat table, WalMessage.RowChange change, boolean streamed) {
    if (!streamed && change.after() != null && !change.after().hasAll()) {
      return false; // Only the snapshot's row would have had the TOASTed value.
    } else if (!streamed) {
      publisher.addForOthers(() -> events.change(table, change, ""));
    }
    // Each update or delete shows the key that it took from the snapshot. A new key is not in that.
    if (!table.key().isEmpty() && change.op() != RecordType.INSERT) {
      changedKeys.add(
          hash(table, change.before() != null ? change.before() : requireNonNull(change.after())));
    }
    return changedKeys.size() <= MOST_KEYS;
  }

  @Override
  public void read(TableFormat table, long lsn, List<Row> rows) {
    events.beginSnapshot();
    publisher.addForOthers(
        () ->
            rows.stream()
                .filter(row -> changedKeys.isEmpty() || !changedKeys.contains(hash(table, row)))
                .forEach(row -> events.read(table, lsn, row)));
  }

  private static long hash(TableFormat table, Row row) {
    Row key = RowEvents.key(table, row, null);
    return ControlMessageCodec.digest(
        IntStream.range(0, key.size())
            .mapToObj(key::get)
            .collect(joining("\0", table.topic() + "\0", "")));
  }
}
