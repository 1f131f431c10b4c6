package io.lockstep.source.schema;

import static java.util.stream.Collectors.joining;

import io.lockstep.postgres.catalog.PublishableTable;
import io.lockstep.protocol.ControlMessageCodec;
import io.lockstep.protocol.Problem;
import io.lockstep.source.catalog.PublishedTable;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.format.TopicNames;
import io.lockstep.source.wal.WalMessage;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashSet;
import java.util.LinkedHashMap;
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
 * The stream's tables and their states. It decides from what it is shown of the catalog which
 * tables the stream can no longer follow, and asks no server itself. The source offset stores it.
 * The capture thread owns it.
 */
public final class CapturedTables {
  private static final Logger LOG = LoggerFactory.getLogger(CapturedTables.class);

  private static final String STRICT = "strict";
  private final SourceConfig config;
  private final TopicNames topics;
  private final HiddenColumnGuard guard;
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

  private @Nullable String written;

  /** A roster as {@link #write} left it; or, given nothing, an empty one. */
  public CapturedTables(SourceConfig config, String stored) {
    this.config = config;
    this.topics = new TopicNames(config);
    this.guard = new HiddenColumnGuard(config);
    String[] parts = CapturedTablesCodec.unpack(stored).split(" ", -1);
    List<String> head = List.of(parts[0].split("!", -1));
    filters = stored.isEmpty() ? currentFilters() : head.get(0);
    strict = head.contains(STRICT);
    unlogged = new HashSet<>();
    for (String part : head.subList(1, head.size())) {
      if (!guard.read(part) && !part.equals(STRICT)) {
        unlogged.add(Integer.valueOf(part));
      }
    }

    Arrays.stream(parts)
        .skip(1)
        .map(CapturedTable::read)
        .forEach(member -> members.put(member.oid, member));
  }

  public boolean hasSameFilters() {
    return filters.equals(currentFilters());
  }

  private String currentFilters() {
    return Long.toHexString(ControlMessageCodec.digest(config.tableFilters()));
  }

  public String write() {
    if (written == null) {
      String head =
          filters
              + (strict ? "!" + STRICT : "")
              + unlogged.stream().map(name -> "!" + name).collect(joining())
              + guard.write();
      written =
          CapturedTablesCodec.pack(
              Stream.concat(Stream.of(head), members.values().stream().map(CapturedTable::write))
                  .collect(joining(" ")));
    }
    return written;
  }

  public boolean isStrict() {
    return strict;
  }

  public void setStrict(boolean wanted) {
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

  /** Takes a table in as it is: the stream has all of it from here on. */
  public void admit(PublishedTable table) {
    TableFingerprint fingerprint = TableFingerprint.of(table, config);
    CapturedTable member = members.get(table.oid());
    if (member == null || member.name != table.name().hashCode()) {
      member = new CapturedTable(table.oid(), fingerprint);
      member.spareTopic = topics.needsFallback(table.name());
      members.put(table.oid(), member);
    }
    member.fingerprint = fingerprint;
    member.root = table.root();
    member.name = table.name().hashCode();
    member.state = CapturedTable.State.STREAMING;
    member.otherShapeId = 0;
    see(member, table);
  }

  private void see(CapturedTable member, PublishedTable table) {
    member.seen = table;
    member.child = !table.family().parentOids().isEmpty();
    if (member.name == table.name().hashCode()) {
      topics.use(topic(table));
    }
    written = null;
  }

  String topic(PublishedTable table) {
    return topics.topic(
        table.name(), member(table.oid()).filter(member -> member.spareTopic).isPresent());
  }

  /**
   * Compares a table with what the stream knows of it, and withholds it if the stream cannot
   * follow.
   */
  void review(PublishedTable table, Set<Long> present) {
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
      } else if (!member.isSuspended()) {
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
                    other.root == table.root()
                        && !other.isSuspended()
                        && present.contains(other.oid))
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

  public void withhold(long oid, String reason) {
    CapturedTable member = members.get(oid);
    if (member != null && !member.isSuspended()) {
      LOG.warn(
          "Table {} will be reloaded, because {}. Its changes wait until then.",
          member.seen == null ? "with OID " + oid : member.seen.name(),
          reason);
      member.state = CapturedTable.State.SUSPENDED;
      written = null;
    }
  }

  public void withholdAll() {
    members.values().forEach(member -> member.state = CapturedTable.State.SUSPENDED);
    written = null;
  }

  public void request(long oid) {
    CapturedTable member = members.get(oid);
    if (member != null && !member.isSuspended()) {
      member.state = CapturedTable.State.RELOAD_REQUESTED;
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

  public boolean has(long oid) {
    return members.containsKey(oid);
  }

  /** Whether the stream has told of a table, which a reload needs in order to clear its rows. */
  public boolean isDescribed(long oid) {
    CapturedTable member = members.get(oid);
    return member != null && member.shapeId != 0;
  }

  public boolean isWithheld(long oid) {
    CapturedTable member = members.get(oid);
    return member != null && member.isSuspended();
  }

  /** Whether a reload is due that nothing is known to be in the way of. */
  public boolean awaitsReload() {
    return members.values().stream()
        .anyMatch(
            member ->
                member.awaitsReload()
                    && (member.seen == null || whyNotReloadable(member.seen).isEmpty()));
  }

  /** What somebody must mend before a table is reloaded. */
  Optional<String> whyNotReloadable(PublishedTable table) {
    List<String> exposed = guard.exposed(table, members);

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

  /** The tables that await a reload. {@code delay} says what all reloads are waiting for. */
  public List<Problem> problems(String delay) {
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
    if (member.root != 0 || member.child || member.isSuspended()) {
      withhold(member.oid, "it has left the stream, and perhaps its parent");
      member.seen = null;
    } else {
      forget(member);
    }
  }

  void forget(CapturedTable member) {
    members.remove(member.oid);
    member.fingerprint.hidden().ifPresent(hidden -> guard.departed.putIfAbsent(member.oid, hidden));
    written = null;
  }

  /** The tables that had hidden columns when they left the stream. */
  List<Long> departedOids() {
    return List.copyOf(guard.departed.keySet());
  }

  void forgetDeparted(long oid) {
    guard.departed.remove(oid);
    written = null;
  }

  /**
   * The table whose rows the WAL has under this relation; or null if they are left out. It suspends
   * a table that the relation does not fit.
   */
  @Nullable PublishedTable tableOf(WalMessage.Relation relation) {
    CapturedTable member = members.get(relation.oid());
    if (member == null || member.isSuspended()) {
      return null;
    }
    if (member.seen == null
        || !member.seen.name().equals(relation.name())
        || !member.fingerprint.explains(
            member.seen.carried(relation), member.seen.names(), config)) {
      withhold(relation.oid(), "the stream has it in a form that the catalog no longer shows");
      return null;
    }
    return member.seen;
  }

  /** Records the schema that the sinks are about to be told. */
  void described(CapturedTable member, long schemaId) {
    member.shapeId = schemaId;
    forgetDeparted(member.oid);
  }

  /** Takes in a table as an earlier run described it, and says whether that is news. */
  boolean recall(CapturedTable noted, boolean reloaded) {
    CapturedTable member = members.get(noted.oid);
    if (member != null && member.shapeId == noted.shapeId) {
      return false;
    }
    boolean followed = !reloaded && (member == null || !member.isSuspended());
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
