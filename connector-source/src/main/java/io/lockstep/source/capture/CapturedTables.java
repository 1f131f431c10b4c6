package io.lockstep.source.capture;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import io.lockstep.postgres.catalog.PublishableTable;
import io.lockstep.protocol.ControlMessageCodec;
import io.lockstep.protocol.Problem;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.postgres.PublishedTable;
import io.lockstep.source.postgres.PublishedTableReader;
import io.lockstep.source.postgres.WalMessage;
import io.lockstep.source.publish.TableFormat;
import io.lockstep.source.publish.TableFormatFactory;
import java.math.BigInteger;
import java.sql.SQLException;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The stream's tables, and which of them the stream can no longer follow. Such a table is withheld
 * until a reload has replaced its rows. The capture thread owns it.
 */
final class CapturedTables {
  private static final Logger LOG = LoggerFactory.getLogger(CapturedTables.class);

  private static final String STRICT = "strict";
  private static final String HIDDEN = "hidden.";
  private final SourceConfig config;
  private final TableFormatFactory formats;
  private final Map<Long, CapturedTable> members = new LinkedHashMap<>();

  /** The filters under which every table was last looked at. */
  private String filters;

  /**
   * Whether commits may be waiting for this connector. Their DDL cannot be seen when their rows
   * come, so any change of a table takes a reload; in a later run too, which may find it visible.
   */
  private boolean strict;

  /** Hashes of the names of the tables that were in the stream, and are now unlogged. */
  private Set<Integer> unlogged;

  /** What was hidden of the tables that have left the stream and may come back, by OID. */
  private final Map<Long, HiddenColumns> departed = new HashMap<>();

  /** The topics in use, by the name that Kafka compares them by. */
  private final Map<String, String> topics = new HashMap<>();

  private @Nullable String written;
  private @Nullable TableNotes notes;

  /** A roster as {@link #write} left it; or, given nothing, an empty one. */
  CapturedTables(SourceConfig config, TableFormatFactory formats, String stored) {
    this.config = config;
    this.formats = formats;
    String[] parts = CapturedTablesCodec.unpack(stored).split(" ", -1);
    List<String> head = List.of(parts[0].split("!", -1));
    filters = stored.isEmpty() ? currentFilters() : head.get(0);
    strict = head.contains(STRICT);
    unlogged = new HashSet<>();
    for (String part : head.subList(1, head.size())) {
      if (part.startsWith(HIDDEN)) {
        String[] numbers = part.split("\\.", -1);
        departed.put(
            Long.valueOf(numbers[1]),
            new HiddenColumns(Integer.parseInt(numbers[2]), new BigInteger(numbers[3])));
      } else if (!part.equals(STRICT)) {
        unlogged.add(Integer.valueOf(part));
      }
    }

    Arrays.stream(parts)
        .skip(1)
        .map(CapturedTable::read)
        .forEach(member -> members.put(member.oid, member));
  }

  boolean hasSameFilters() {
    return filters.equals(currentFilters());
  }

  private String currentFilters() {
    return Long.toHexString(ControlMessageCodec.digest(config.tableFilters()));
  }

  String write() {
    if (written == null) {
      String head =
          filters
              + (strict ? "!" + STRICT : "")
              + unlogged.stream().map(name -> "!" + name).collect(joining())
              + departed.entrySet().stream()
                  .map(
                      each ->
                          "!"
                              + HIDDEN
                              + each.getKey()
                              + "."
                              + each.getValue().rules()
                              + "."
                              + each.getValue().bits())
                  .collect(joining());
      written =
          CapturedTablesCodec.pack(
              Stream.concat(Stream.of(head), members.values().stream().map(CapturedTable::write))
                  .collect(joining(" ")));
    }
    return written;
  }

  boolean isStrict() {
    return strict;
  }

  void setStrict(boolean wanted) {
    if (strict != wanted) {
      strict = wanted;
      written = null;
    }
  }

  /** Returns those of the unlogged tables whose rows a reader of the target would expect there. */
  List<PublishableTable> missedAmong(List<PublishableTable> tables) {
    Set<Integer> names = new HashSet<>(unlogged);
    members.values().forEach(member -> names.add(member.name));
    List<PublishableTable> missed =
        tables.stream()
            .filter(
                table -> !table.ancestors().isEmpty() || names.contains(table.name().hashCode()))
            .toList();
    Set<Integer> now =
        missed.stream().map(table -> table.name().hashCode()).collect(Collectors.toSet());
    if (!now.equals(unlogged)) {
      unlogged = now;
      written = null;
    }
    return missed;
  }

  void admitForReload(PublishedTable table) {
    admit(table);
    requireNonNull(members.get(table.oid())).reloading = true;
  }

  /** Takes a table in as it is: the stream has all of it from here on. */
  void admit(PublishedTable table) {
    TableFingerprint fingerprint = TableFingerprint.of(table, config);
    CapturedTable member = members.get(table.oid());
    if (member == null || member.name != table.name().hashCode()) {
      member = new CapturedTable(table.oid(), fingerprint);
      member.spareTopic = collides(table);
      members.put(table.oid(), member);
    }
    member.fingerprint = fingerprint;
    member.root = table.root();
    member.name = table.name().hashCode();
    member.withheld = false;
    member.requested = false;
    member.otherShapeId = 0;
    see(member, table);
  }

  private void see(CapturedTable member, PublishedTable table) {
    member.seen = table;
    member.child = !table.family().parentOids().isEmpty();
    if (member.name == table.name().hashCode()) {
      topics.putIfAbsent(topic(table).replace('.', '_'), topic(table));
    }
    written = null;
  }

  /** Kafka refuses two topics whose names differ only by '.' against '_'. */
  private boolean collides(PublishedTable table) {
    String topic = formats.topic(table.name());
    return !topics.getOrDefault(topic.replace('.', '_'), topic).equals(topic);
  }

  private String topic(PublishedTable table) {
    CapturedTable member = members.get(table.oid());
    return member != null && member.spareTopic
        ? formats.spareTopic(table.name())
        : formats.topic(table.name());
  }

  /**
   * Compares a table with what the stream knows of it, and withholds it if the stream cannot
   * follow.
   */
  private void review(PublishedTable table, Set<Long> present) {
    CapturedTable member = members.get(table.oid());
    if (member == null) {
      boolean followed = wasCapturedFromBirth(table, present);
      admit(table);
      if (!followed) {
        withhold(table.oid(), "it is new to the stream");
      }
      return;
    }
    if (!table.equals(member.seen)) {
      see(member, table);
      TableFingerprint now = TableFingerprint.of(table, config);
      Optional<String> obstacle =
          strict && now.versions() != member.fingerprint.versions()
              ? Optional.of("its columns changed while commits wait for this connector")
              : member.fingerprint.obstacle(now, table);
      if (obstacle.isPresent()) {
        withhold(table.oid(), obstacle.get());
      } else if (!member.withheld) {
        member.fingerprint = member.fingerprint.followedBy(now);
      }
    }
  }

  /**
   * A partition made under a root that the stream has was published from its first row on. Only a
   * partition that is still present can show that the root has not changed.
   */
  private boolean wasCapturedFromBirth(PublishedTable table, Set<Long> present) {
    return table.bornPartition()
        && !strict
        && table.membership() == 0
        && hasSameFilters()
        && members.values().stream()
            .anyMatch(
                other ->
                    other.root == table.root() && !other.withheld && present.contains(other.oid))
        && members.values().stream().noneMatch(other -> other.name == table.name().hashCode());
  }

  /** Reviews every table, known ones first so that they keep their topics. */
  void reviewAll(List<PublishedTable> tables) {
    Set<Long> present = tables.stream().map(PublishedTable::oid).collect(Collectors.toSet());
    tables.stream()
        .sorted(Comparator.comparing(table -> !members.containsKey(table.oid())))
        .toList()
        .forEach(table -> review(table, present));
    filters = currentFilters();
    written = null;
  }

  void withhold(long oid, String reason) {
    CapturedTable member = members.get(oid);
    if (member != null && !member.withheld) {
      LOG.warn(
          "Table {} will be reloaded, because {}. Its changes wait until then.",
          member.seen == null ? "with OID " + oid : member.seen.name(),
          reason);
      member.withheld = true;
      written = null;
    }
  }

  void withholdAll() {
    members.values().forEach(member -> member.withheld = true);
    written = null;
  }

  void request(long oid) {
    CapturedTable member = members.get(oid);
    if (member != null) {
      member.requested = true;
      written = null;
    }
  }

  /** Whether a table is as it was last reviewed. */
  boolean hasSeen(PublishedTable table) {
    return member(table.oid()).filter(member -> table.equals(member.seen)).isPresent();
  }

  Optional<CapturedTable> member(long oid) {
    return Optional.ofNullable(members.get(oid));
  }

  boolean has(long oid) {
    return members.containsKey(oid);
  }

  /** Whether the stream has told of a table, which a reload needs in order to clear its rows. */
  boolean isDescribed(long oid) {
    CapturedTable member = members.get(oid);
    return member != null && member.shapeId != 0;
  }

  boolean isWithheld(long oid) {
    CapturedTable member = members.get(oid);
    return member != null && member.withheld;
  }

  /** Whether a reload is due that nothing is known to be in the way of. */
  boolean awaitsReload() {
    return members.values().stream()
        .anyMatch(
            member ->
                member.awaitsReload()
                    && (member.seen == null || whyNotReloadable(member.seen).isEmpty()));
  }

  /** What somebody must mend before a table is reloaded. */
  Optional<String> whyNotReloadable(PublishedTable table) {
    List<String> exposed = exposed(table);

    if (!exposed.isEmpty()) {
      return Optional.of(
          "is held back: after a rename or a detach, the column filters and masks no longer cover "
              + exposed
              + ". Add the new names to those settings. Any change to them lets the table go.");
    }
    return table.readable()
        ? Optional.empty()
        : Optional.of(
            "cannot be loaded, because the connector's role cannot read all its rows. Grant it USAGE on the schema and SELECT on the table, and BYPASSRLS if that has row security.");
  }

  /**
   * The columns that were hidden and no longer would be. A table that has not been sent yet goes by
   * what it was before it left, and by its family.
   */
  private List<String> exposed(PublishedTable table) {
    Set<String> columns = new LinkedHashSet<>();
    member(table.oid())
        .ifPresent(member -> columns.addAll(member.fingerprint.exposed(table, config)));
    if (!config.columns().isEmpty() && !isDescribed(table.oid())) {
      Optional.ofNullable(departed.get(table.oid()))
          .ifPresent(hidden -> columns.addAll(hidden.exposedIn(table, config)));
      for (CapturedTable other : members.values()) {
        if (other.withheld
            && other.seen != null
            && ((table.root() != 0 && other.seen.root() == table.root())
                || table.family().parentOids().contains(other.oid))) {
          columns.addAll(other.fingerprint.exposed(other.seen, config));
        }
      }
      columns.removeIf(column -> config.columns().hides(table.names(), column));
    }
    return List.copyOf(columns);
  }

  /** The tables that await a reload. {@code delay} says what all reloads are waiting for. */
  List<Problem> problems(String delay) {
    return members.values().stream()
        .filter(CapturedTable::awaitsReload)
        .flatMap(member -> Stream.ofNullable(member.seen))
        .map(
            table ->
                Problem.ofTable(
                    table.name(),
                    table.ancestors(),
                    whyNotReloadable(table).orElse("awaits a reload" + delay)))
        .toList();
  }

  /** The members that are not among these tables. */
  List<CapturedTable> absentFrom(List<PublishedTable> tables) {
    Set<Long> present = tables.stream().map(PublishedTable::oid).collect(Collectors.toSet());
    return members.values().stream().filter(member -> !present.contains(member.oid)).toList();
  }

  /**
   * A table is no longer published. If its rows showed in a parent, a reload takes them out of
   * that.
   */
  void leave(CapturedTable member) {
    if (member.root != 0 || member.child || member.withheld) {
      withhold(member.oid, "it has left the stream, and perhaps its parent");
      member.seen = null;
    } else {
      forget(member);
    }
  }

  void forget(CapturedTable member) {
    members.remove(member.oid);
    member.fingerprint.hidden().ifPresent(hidden -> departed.putIfAbsent(member.oid, hidden));
    written = null;
  }

  /** Forgets the departed tables that have been dropped. */
  void prune(PublishedTableReader catalog) throws SQLException {
    for (long oid : List.copyOf(departed.keySet())) {
      if (!catalog.exists(oid)) {
        departed.remove(oid);
        written = null;
      }
    }
  }

  /**
   * How a relation's rows are sent, or null if they are not. Call it only for rows that are about
   * to be.
   */
  @Nullable TableFormat format(WalMessage.Relation relation, PublishedTableReader catalog)
      throws SQLException {
    TableFormat format = expectedFormat(relation, catalog);
    return format == null ? null : sent(relation.oid(), format);
  }

  /** What {@link #format} would give now. */
  @Nullable TableFormat expectedFormat(WalMessage.Relation relation, PublishedTableReader catalog)
      throws SQLException {
    if (!strict || !catalog.isRowFilterLocked()) {
      reviewed(relation.oid(), catalog);
    }
    CapturedTable member = members.get(relation.oid());
    if (member == null || member.withheld) {
      return null;
    }
    if (member.seen == null
        || !member.seen.name().equals(relation.name())
        || !member.fingerprint.explains(
            member.seen.carried(relation), member.seen.names(), config)) {
      withhold(relation.oid(), "the stream has it in a form that the catalog no longer shows");
      return null;
    }
    return formats.of(relation, member.seen, catalog, topic(member.seen));
  }

  /**
   * The format of a relation that a transaction in progress writes; or null, unless the catalog has
   * it just so.
   */
  @Nullable TableFormat committedFormat(WalMessage.Relation relation, PublishedTableReader catalog)
      throws SQLException {
    PublishedTable table = strict ? null : reviewed(relation.oid(), catalog).orElse(null);
    return table != null
            && !isWithheld(table.oid())
            && table.relation().equals(table.carried(relation))
        ? formats.of(relation, table, catalog, topic(table))
        : null;
  }

  /**
   * Reviews a table. A new partition is followed only if the others of its root are, so they are
   * reviewed first.
   */
  private Optional<PublishedTable> reviewed(long oid, PublishedTableReader catalog)
      throws SQLException {
    Optional<PublishedTable> table = catalog.table(oid);
    if (table.filter(PublishedTable::bornPartition).isPresent() && !has(oid)) {
      List<PublishedTable> all = catalog.tables();
      reviewAll(all);
      return all.stream().filter(each -> each.oid() == oid).findAny();
    }
    table.ifPresent(found -> review(found, Set.of()));
    return table;
  }

  /** The format of an admitted table, as the catalog has it. */
  TableFormat format(PublishedTable table, PublishedTableReader catalog) throws SQLException {
    return sent(table.oid(), formats.of(table.relation(), table, catalog, topic(table)));
  }

  private TableFormat sent(long oid, TableFormat format) throws SQLException {
    CapturedTable member = requireNonNull(members.get(oid));
    boolean news =
        member.reloading
            ? member.shapeId != format.shapeId()
            : member.shapeId == 0 && member.root != 0;
    member.shapeId = format.shapeId();
    if (news && notes != null) {
      notes.write(member, format);
    }
    member.reloading = false;
    departed.remove(oid);
    written = null;
    return format;
  }

  /** From here on, new partitions and what reloads change are noted. */
  void noteIn(TableNotes given) {
    notes = given;
  }

  /** Takes in a table as an earlier run described it, and says whether that is news. */
  boolean recall(CapturedTable noted, boolean reloaded) {
    CapturedTable member = members.get(noted.oid);
    if (member != null && member.shapeId == noted.shapeId) {
      return false;
    }
    boolean followed = !reloaded && (member == null || !member.withheld);
    if (member == null || member.shapeId == 0) {
      members.put(noted.oid, noted);
    } else {
      member.otherShapeId = noted.shapeId;
      member.otherName = noted.name;
      member.root = member.root == 0 ? noted.root : member.root;
      member.child |= noted.child;
    }
    if (!followed) {
      withhold(noted.oid, "an earlier run loaded it, and a sink may have it in that form");
    }
    written = null;
    return true;
  }
}
