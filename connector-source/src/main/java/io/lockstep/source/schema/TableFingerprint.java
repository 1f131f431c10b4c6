package io.lockstep.source.schema;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;
import static java.util.stream.Collectors.joining;

import io.lockstep.protocol.ControlMessageCodec;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.source.catalog.PublishedTable;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.wal.WalMessage;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Enough of a table's definition to tell, after a restart too, whether it has changed in a way that
 * the stream does not show. It is small, because every table's goes into the source offset.
 *
 * @param identity a hash of the name, the parent and the publication's terms
 * @param versions a hash that changes with any column's definition
 * @param columns a hash of each column's name, by number. A dropped column keeps its last one.
 * @param types what is inside the columns of enum and composite types
 * @param context further properties, or null if the stored offset lacks them
 */
record TableFingerprint(
    int identity,
    long filenode,
    int versions,
    List<Integer> columns,
    List<TypeFingerprint> types,
    @Nullable Context context) {
  /** The hash of a column that was dropped before it was first seen. */
  private static final int UNSEEN = 0;

  /**
   * Detects changes that were undone since, and those of the publication, parents or masks.
   *
   * @param publication a hash of the publication's version
   * @param family a hash of its ancestors' names, and of what it inherits from
   * @param rules a hash of the column filters and masks
   * @param hidden a bit for each column that those leave out or change, by number
   */
  record Context(int publication, long toast, int family, int rules, BigInteger hidden) {}

  /** With {@code nameless}, a rename of the table or of a column leaves it as it is. */
  static TableFingerprint of(PublishedTable table, SourceConfig config, boolean nameless) {
    List<QualifiedName> names = table.names();
    BigInteger hidden = BigInteger.ZERO;
    List<Integer> columns = new ArrayList<>();
    for (PublishedTable.Attribute column : table.attributes()) {
      if (!column.dropped() && config.columns().hides(names, column.name())) {
        hidden = hidden.setBit(columns.size());
      }
      columns.add(
          column.dropped()
              ? UNSEEN
              : nameless
                  ? 2 * columns.size() + (column.sent() ? 2 : 1)
                  : column(names, column.name(), column.sent(), config));
    }
    return new TableFingerprint(
        hash(
            (nameless ? "" : table.name().sql())
                + table.root()
                + " "
                + table.lineage()
                + table.rowFilter()),
        table.storage().filenode(),
        hash(
            table.attributes().stream()
                .map(column -> Long.toString(column.version()))
                .collect(joining(" "))),
        columns,
        TypeFingerprint.of(table),
        new Context(
            hash(table.publicationVersion()),
            table.storage().toast(),
            family(table),
            config.columns().digest(),
            hidden));
  }

  static int family(PublishedTable table) {
    return hash(table.ancestors() + " " + table.family().parentOids());
  }

  private static int column(
      List<QualifiedName> names, String name, boolean sent, SourceConfig config) {
    return (hash(name + (sent && config.columns().captures(names, name))) >>> 8) | 1;
  }

  private static int hash(String text) {
    return (int) ControlMessageCodec.digest(text);
  }

  /** Why the stream cannot follow the table from this fingerprint to a later one, if it cannot. */
  Optional<String> obstacle(TableFingerprint later, PublishedTable table, boolean nameless) {
    if (!types.stream().allMatch(type -> type.holdsIn(table))) {
      return Optional.of(
          "an enum label was renamed, or a composite type or one of its partitions changed");
    }
    if (identity != later.identity) {
      return Optional.of("its name, its parent or its place in the publication changed");
    }
    if (filenode != later.filenode && versions != later.versions) {
      return Optional.of("a change of its columns rewrote it");
    }
    Context then = requireNonNullElse(context, requireNonNull(later.context));
    if (then.publication() != later.context.publication()
        || then.family() != later.context.family()) {
      return Optional.of("its publication, its schema or one of its parents changed");
    }
    if (filenode != later.filenode && mayHaveBeenUnlogged(table, then)) {
      return Optional.of("it was rewritten, and may have been unlogged meanwhile");
    }
    for (int i = 0; i < later.columns.size(); i++) {
      int now = later.columns.get(i);
      boolean known = i < columns.size();
      boolean remasked = known && then.hidden().testBit(i) != later.context.hidden().testBit(i);
      if (known
          ? now != UNSEEN && (now != columns.get(i) || remasked)
          : (now == UNSEEN && !nameless) || (now != UNSEEN && columns.contains(now))) {
        return Optional.of(
            "a column was renamed or replaced, or the column filters or masks changed");
      }
    }
    return Optional.empty();
  }

  /**
   * Whether a new file node may be from SET UNLOGGED, which rewrites the table. The server refuses
   * that for a table that a publication lists.
   */
  private static boolean mayHaveBeenUnlogged(PublishedTable table, Context then) {
    PublishedTable.Storage storage = table.storage();
    return table.publicationRelOid() == 0
        && !storage.truncated()
        && (storage.toast() == 0 || storage.toast() != then.toast());
  }

  List<String> exposed(PublishedTable table, SourceConfig config) {
    return hidden().map(columns -> columns.exposedIn(table, config)).orElse(List.of());
  }

  Optional<HiddenColumns> hidden() {
    return Optional.ofNullable(context)
        .filter(known -> known.hidden().signum() != 0)
        .map(known -> new HiddenColumns(known.rules(), known.hidden()));
  }

  /** The later fingerprint, plus the columns dropped since, which unread WAL may still have. */
  TableFingerprint followedBy(TableFingerprint later) {
    List<Integer> merged = new ArrayList<>(columns);
    merged.addAll(
        later.columns.subList(
            Math.min(columns.size(), later.columns.size()), later.columns.size()));
    return new TableFingerprint(
        later.identity, later.filenode, later.versions, merged, later.types, later.context);
  }

  /** This fingerprint, with a later one's hashes of the catalog rows' OIDs and versions. */
  TableFingerprint rewrittenAs(TableFingerprint later) {
    Context then = requireNonNullElse(context, requireNonNull(later.context));
    return new TableFingerprint(
        later.identity,
        filenode,
        later.versions,
        columns,
        types,
        new Context(
            later.context.publication(), then.toast(), then.family(), then.rules(), then.hidden()));
  }

  /** Whether each of the relation's columns is one that is known, and in its place. */
  boolean matchesRelation(
      WalMessage.Relation relation, List<QualifiedName> names, SourceConfig config) {
    int next = 0;
    for (WalMessage.Field field : relation.fields()) {
      int found =
          columns.subList(next, columns.size()).indexOf(column(names, field.name(), true, config));
      if (found < 0) {
        return false;
      }
      next += found + 1;
    }
    return true;
  }

  String write() {
    return numbers(Stream.concat(Stream.of(identity, filenode, versions), columns.stream()))
        + types.stream().map(type -> "~" + type.write()).collect(joining())
        + (context == null
            ? ""
            : "!"
                + numbers(
                    Stream.of(
                        context.publication(),
                        context.toast(),
                        context.family(),
                        context.rules(),
                        context.hidden())));
  }

  private static String numbers(Stream<? extends Number> numbers) {
    return numbers
        .map(number -> new BigInteger(number.toString()).toString(Character.MAX_RADIX))
        .collect(joining("."));
  }

  private static List<BigInteger> numbers(String text) {
    return Arrays.stream(text.split("\\.", -1))
        .map(number -> new BigInteger(number, Character.MAX_RADIX))
        .toList();
  }

  static TableFingerprint read(String text) {
    String[] halves = text.split("!", -1);
    List<String> parts = List.of(halves[0].split("~", -1));
    List<BigInteger> numbers = numbers(parts.get(0));
    List<BigInteger> context = halves.length == 1 ? null : numbers(halves[1]);
    return new TableFingerprint(
        numbers.get(0).intValue(),
        numbers.get(1).longValue(),
        numbers.get(2).intValue(),
        numbers.stream().skip(3).map(BigInteger::intValue).toList(),
        parts.stream().skip(1).map(TypeFingerprint::read).toList(),
        context == null
            ? null
            : new Context(
                context.get(0).intValue(),
                context.get(1).longValue(),
                context.get(2).intValue(),
                context.get(3).intValue(),
                context.get(4)));
  }
}
