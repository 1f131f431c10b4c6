package io.lockstep.source.schema;

import static java.util.stream.Collectors.joining;

import io.lockstep.source.catalog.PublishedTable;
import java.util.Arrays;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/** One table of the stream. What {@link #write} keeps of it survives a restart. */
final class CapturedTable {
  /** A table starts as STREAMING and only moves down this list, until a reload resets it. */
  enum State {
    STREAMING(0),
    /**
     * A reload was asked for. The table's changes are still sent until then, since a later epoch
     * may not trust the request, and a sink may take units from both epochs.
     */
    RELOAD_REQUESTED(4),
    /** The stream cannot follow it, so its changes are left out until it is reloaded. */
    SUSPENDED(1);

    /** Its flag in the source offset. */
    private final int bit;

    State(int bit) {
      this.bit = bit;
    }
  }

  final long oid;
  State state = State.STREAMING;
  TableFingerprint fingerprint;

  /** The OID of its partition root, or 0 if it is not a partition. */
  long root;

  /** A hash of its name, to tell when a new table takes the name over. */
  int name;

  /** The id of the table schema that was last sent for it, or 0. */
  long schemaId;

  /** Whether it inherits from a table, in which its rows show too. */
  boolean child;

  /** Whether its next reload goes to the foreign topics too. */
  boolean resends;

  /** Whether it goes to its fallback topic. */
  boolean fallbackTopic;

  /**
   * The id of another table schema that an interrupted epoch may have sent for it, or 0. {@code
   * otherName} is a hash of the table's name in that one.
   */
  long otherSchemaId;

  int otherName;

  /** Its columns as the schema events so far have them, or null without schema capture. */
  @Nullable LoggedColumns logged;

  /** The catalog as this epoch last saw it. */
  @Nullable PublishedTable seen;

  CapturedTable(long oid, TableFingerprint fingerprint) {
    this.oid = oid;
    this.fingerprint = fingerprint;
  }

  boolean awaitsReload() {
    return state != State.STREAMING;
  }

  boolean isSuspended() {
    return state == State.SUSPENDED;
  }

  /**
   * Whether {@code table} shows a rename that the stream cannot follow, or that its parents
   * changed.
   */
  boolean isMovedIn(PublishedTable table) {
    TableFingerprint.Context context = fingerprint.context();
    return (name != table.name().hashCode() && (logged == null || root != 0))
        || root != table.root()
        || (context != null && context.family() != TableFingerprint.family(table));
  }

  String write() {
    return LongStream.of(
            oid,
            root,
            name,
            schemaId,
            state.bit + (fallbackTopic ? 2 : 0) + (child ? 8 : 0) + (resends ? 16 : 0))
        .mapToObj(number -> Long.toString(number, Character.MAX_RADIX))
        .collect(
            joining(
                ":",
                "",
                ":"
                    + fingerprint.write()
                    + (otherSchemaId == 0 && logged == null
                        ? ""
                        : ":" + otherSchemaId + ":" + otherName)
                    + (logged == null ? "" : ":" + logged.write())));
  }

  static CapturedTable read(String text) {
    String[] parts = text.split(":", -1);
    long[] numbers =
        Arrays.stream(parts, 0, 5)
            .mapToLong(number -> Long.parseLong(number, Character.MAX_RADIX))
            .toArray();
    CapturedTable known = new CapturedTable(numbers[0], TableFingerprint.read(parts[5]));
    known.root = numbers[1];
    known.name = (int) numbers[2];
    known.schemaId = numbers[3];
    known.state =
        (numbers[4] & State.SUSPENDED.bit) != 0
            ? State.SUSPENDED
            : (numbers[4] & State.RELOAD_REQUESTED.bit) != 0
                ? State.RELOAD_REQUESTED
                : State.STREAMING;
    known.fallbackTopic = (numbers[4] & 2) != 0;

    known.child = (numbers[4] & 8) != 0;
    known.resends = (numbers[4] & 16) != 0;
    if (parts.length > 6) {
      known.otherSchemaId = Long.parseLong(parts[6]);
      known.otherName = Integer.parseInt(parts[7]);
    }
    known.logged = parts.length > 8 ? LoggedColumns.read(parts[8]) : null;
    return known;
  }
}
