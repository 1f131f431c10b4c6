package io.lockstep.source.capture;

import static java.util.stream.Collectors.joining;

import io.lockstep.source.postgres.PublishedTable;
import java.util.Arrays;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/** One table of the stream. What {@link #write} keeps of it survives a restart. */
final class CapturedTable {
  final long oid;
  TableFingerprint fingerprint;

  /** The partitioned table at the top, or 0. */
  long root;

  /** A hash of its name, to tell when a new table takes the name over. */
  int name;

  /** The shape that it was last described with, or 0. */
  long shapeId;

  /** Whether its changes are left out until it is reloaded. */
  boolean withheld;

  /**
   * Whether a reload was asked for. Its changes go on until then, since a later run may not believe
   * the request, and a sink may take units from both runs.
   */
  boolean requested;

  /** Whether it inherits from a table, in which its rows show too. */
  boolean child;

  /** Whether it goes to its spare topic. */
  boolean spareTopic;

  /** Whether a reload is about to describe it. */
  boolean reloading;

  /**
   * Another shape that a sink may know it by, from a run that ended early, or 0; and a hash of the
   * name in that.
   */
  long otherShapeId;

  int otherName;

  /** The catalog as this run last saw it. */
  @Nullable PublishedTable seen;

  CapturedTable(long oid, TableFingerprint fingerprint) {
    this.oid = oid;
    this.fingerprint = fingerprint;
  }

  boolean awaitsReload() {
    return withheld || requested;
  }

  /** Whether a table has other names or parents than this had. */
  boolean isMovedIn(PublishedTable table) {
    TableFingerprint.Context context = fingerprint.context();
    return name != table.name().hashCode()
        || root != table.root()
        || (context != null && context.family() != TableFingerprint.family(table));
  }

  String write() {
    return LongStream.of(
            oid,
            root,
            name,
            shapeId,
            (withheld ? 1 : 0) + (spareTopic ? 2 : 0) + (requested ? 4 : 0) + (child ? 8 : 0))
        .mapToObj(number -> Long.toString(number, Character.MAX_RADIX))
        .collect(
            joining(
                ":",
                "",
                ":"
                    + fingerprint.write()
                    + (otherShapeId == 0 ? "" : ":" + otherShapeId + ":" + otherName)));
  }

  static CapturedTable read(String text) {
    String[] parts = text.split(":", -1);
    long[] numbers =
        Arrays.stream(parts, 0, 5)
            .mapToLong(number -> Long.parseLong(number, Character.MAX_RADIX))
            .toArray();
    CapturedTable member = new CapturedTable(numbers[0], TableFingerprint.read(parts[5]));
    member.root = numbers[1];
    member.name = (int) numbers[2];
    member.shapeId = numbers[3];
    member.withheld = (numbers[4] & 1) != 0;
    member.spareTopic = (numbers[4] & 2) != 0;
    member.requested = (numbers[4] & 4) != 0;
    member.child = (numbers[4] & 8) != 0;
    if (parts.length > 6) {
      member.otherShapeId = Long.parseLong(parts[6]);
      member.otherName = Integer.parseInt(parts[7]);
    }
    return member;
  }
}
