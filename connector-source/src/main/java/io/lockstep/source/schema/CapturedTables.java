package io.lockstep.source.schema;

import static java.util.stream.Collectors.joining;

import io.lockstep.postgres.catalog.PublishableTable;
import io.lockstep.protocol.ControlMessageCodec;
import io.lockstep.protocol.Problem;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.source.catalog.PublishedTable;
import io.lockstep.source.catalog.PublishedTableReader;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.format.TopicNames;
import io.lockstep.source.wal.WalMessage;
import java.util.Arrays;
import java.util.Collections;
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
  private final Map<Long, CapturedTable> byOid = new LinkedHashMap<>();
  private final ResentTables resent;

  /** The filters under which every table was last looked at. */
  private String filters;

  /**
   * Whether commits may be waiting for this connector as a synchronous standby. Their DDL is not
   * yet visible when their rows arrive, so any column change forces a reload. It is stored, as a
   * later epoch may find that DDL visible.
   */
  private boolean commitsAwaitConnector;

  /** Hashes of the names of the tables that were in the stream, and are now unlogged. */
  private Set<Integer> unlogged;

  private SchemaSync sync;

  // These two follow from the rest, and are null until they are asked for.
  private @Nullable String written;
  private @Nullable Boolean holdsUnits;

  /** Restores what {@link #write} returned. An empty string gives no tables. */
  public CapturedTables(SourceConfig config, String stored) {
    this.config = config;
    this.topics = new TopicNames(config);
    this.guard = new HiddenColumnGuard(config);
    this.resent = new ResentTables(config.hasForeignTopics(), byOid, this::changed);
    String[] parts = CapturedTablesCodec.unpack(stored).split(" ", -1);
    List<String> head = List.of(parts[0].split("!", -1));
    filters = stored.isEmpty() ? currentFilters() : head.get(0);
    commitsAwaitConnector = head.contains(STRICT);
    unlogged = new HashSet<>();
    sync = SchemaSync.read(head, config.capturesSchema());
    for (String part : head.subList(1, head.size())) {
      if (!guard.read(part) && !part.matches("[a-z]+")) {
        unlogged.add(Integer.valueOf(part));
      }
    }

    Arrays.stream(parts)
        .skip(1)
        .map(CapturedTable::read)
        .forEach(find -> byOid.put(find.oid, find));
  }

  private void changed() {
    written = null;
    holdsUnits = null;
  }

  public SchemaSync sync() {
    return sync;
  }

  public void setSync(SchemaSync next) {
    sync = next;
    changed();
  }

  /** Under schema capture, whether the stream is not a state of the source until a reload. */
  public boolean holdsUnits() {
    if (holdsUnits == null) {
      holdsUnits = sync.isDue() || (sync != SchemaSync.OFF && !suspended().isEmpty());
    }
    return holdsUnits;
  }

  /** The OIDs of the suspended tables. */
  public List<Long> suspended() {
    return byOid.values().stream()
        .filter(CapturedTable::isSuspended)
        .map(known -> known.oid)
        .toList();
  }

  private boolean isReloadable(CapturedTable known) {
    return known.seen == null || whyNotReloadable(known.seen).isEmpty();
  }

  public boolean hasSameFilters() {
    return filters.equals(currentFilters());
  }

  private String currentFilters() {
    return Long.toHexString(ControlMessageCodec.digest(config.tables().filters()));
  }

  public String write() {
    if (written == null) {
      String head =
          filters
              + (commitsAwaitConnector ? "!" + STRICT : "")
              + sync.write()
              + unlogged.stream().map(name -> "!" + name).collect(joining())
              + guard.write();
      written =
          CapturedTablesCodec.pack(
              Stream.concat(Stream.of(head), byOid.values().stream().map(CapturedTable::write))
                  .collect(joining(" ")));
    }
    return written;
  }

  public boolean isStrict() {
    return commitsAwaitConnector;
  }

  public void setStrict(boolean wanted) {
    if (commitsAwaitConnector != wanted) {
      commitsAwaitConnector = wanted;
      changed();
    }
  }

  /** Picks the unlogged tables worth reporting: partitions, and those that were once captured. */
  List<PublishableTable> unloggedToReport(List<PublishableTable> tables) {
    Set<Integer> names = new HashSet<>(unlogged);
    byOid.values().forEach(known -> names.add(known.name));
    List<PublishableTable> missed =
        tables.stream()
            .filter(
                table -> !table.ancestors().isEmpty() || names.contains(table.name().hashCode()))
            .toList();
    Set<Integer> now =
        missed.stream().map(table -> table.name().hashCode()).collect(Collectors.toSet());
    if (!now.equals(unlogged)) {
      unlogged = now;
      changed();
    }
    return missed;
  }

  /** Adds or resets a table as STREAMING, with its current definition as its fingerprint. */
  public void admit(PublishedTable table) {
    TableFingerprint fingerprint = TableFingerprint.of(table, config, config.capturesSchema());
    CapturedTable known = byOid.get(table.oid());
    if (known == null || known.name != table.name().hashCode()) {
      known = new CapturedTable(table.oid(), fingerprint);
      known.fallbackTopic = topics.needsFallback(table.name());
      byOid.put(table.oid(), known);
    }
    known.fingerprint = fingerprint;
    known.root = table.root();
    known.name = table.name().hashCode();
    known.state =
        known.resends ? CapturedTable.State.RELOAD_REQUESTED : CapturedTable.State.STREAMING;
    known.otherSchemaId = 0;
    known.logged = config.capturesSchema() ? LoggedColumns.of(table) : null;
    see(known, table);
  }

  private void see(CapturedTable known, PublishedTable table) {
    known.seen = table;
    known.child = !table.family().parentOids().isEmpty();
    if (known.name == table.name().hashCode()) {
      topics.use(topic(table));
    }
    changed();
  }

  public String topic(PublishedTable table) {
    return topics.topic(
        table.name(), find(table.oid()).filter(known -> known.fallbackTopic).isPresent());
  }

  /**
   * Compares a table with what the stream knows of it, and suspends it if the stream cannot follow.
   */
  public void review(PublishedTable table, Set<Long> present) {
    CapturedTable known = byOid.get(table.oid());
    if (known == null) {
      boolean followed = wasCapturedFromBirth(table, present);
      admit(table);
      if (!followed) {
        suspend(table.oid(), "it is new to the stream");
        // The WAL lacks what was written to it before it was listed in the publication.
        if (table.publicationRelOid() != 0) {
          resent.add(table.oid());
        }
      }
      return;
    }
    if (!table.equals(known.seen)) {
      see(known, table);
      boolean nameless = known.logged != null && config.capturesSchema();
      TableFingerprint now = TableFingerprint.of(table, config, nameless);
      Optional<String> obstacle =
          commitsAwaitConnector && now.versions() != known.fingerprint.versions()
              ? Optional.of("its columns changed while commits wait for this connector")
              : known.fingerprint.obstacle(now, table, nameless);
      if (obstacle.isPresent()) {
        suspend(table.oid(), obstacle.get());
      } else if (!known.isSuspended() && !nameless && config.capturesSchema()) {
        // Schema capture has been turned on since the table was last reviewed.
        known.fingerprint = TableFingerprint.of(table, config, true);
        known.logged = LoggedColumns.of(table);
      } else if (!known.isSuspended()) {
        known.fingerprint = known.fingerprint.followedBy(now);
      }
    }
  }

  /**
   * Whether a new partition was created under a captured root, and so was published from its first
   * row. Only a sibling that is still present can show that the root has not changed.
   */
  private boolean wasCapturedFromBirth(PublishedTable table, Set<Long> present) {
    return table.bornPartition()
        && !config.capturesSchema()
        && !commitsAwaitConnector
        && table.publicationRelOid() == 0
        && hasSameFilters()
        && byOid.values().stream()
            .anyMatch(
                other ->
                    other.root == table.root()
                        && !other.isSuspended()
                        && present.contains(other.oid))
        && byOid.values().stream().noneMatch(other -> other.name == table.name().hashCode());
  }

  /** Reviews every table, known ones first so that they keep their topics. */
  public void reviewAll(List<PublishedTable> tables) {
    Set<Long> present = tables.stream().map(PublishedTable::oid).collect(Collectors.toSet());
    tables.stream()
        .sorted(Comparator.comparing(table -> !byOid.containsKey(table.oid())))
        .toList()
        .forEach(table -> review(table, present));
    filters = currentFilters();
    changed();
  }

  public void suspend(long oid, String reason) {
    CapturedTable known = byOid.get(oid);
    if (known != null && !known.isSuspended()) {
      LOG.warn(
          "Table {} will be reloaded, because {}. Its changes wait until then.",
          known.seen == null ? "with OID " + oid : known.seen.name(),
          reason);
      known.state = CapturedTable.State.SUSPENDED;
      changed();
    }
  }

  /**
   * Takes the catalog rows that pg_upgrade has written for the tables' own, except for the {@code
   * changed} tables, which the next review suspends. Returns false if no table has kept its file.
   */
  public boolean followUpgrade(List<PublishedTable> tables, Set<Long> changed) {
    boolean kept = byOid.isEmpty();
    for (PublishedTable table : tables) {
      CapturedTable known = byOid.get(table.oid());
      if (known != null && known.fingerprint.filenode() == table.storage().filenode()) {
        kept = true;
        if (!known.isMovedIn(table)
            && Collections.disjoint(changed, table.oidAndParents().toList())) {
          known.fingerprint =
              known.fingerprint.rewrittenAs(
                  TableFingerprint.of(
                      table, config, known.logged != null && config.capturesSchema()));
        }
      }
    }
    setSync(sync == SchemaSync.OFF ? sync : SchemaSync.UPGRADED);
    return kept;
  }

  public void suspendAll() {
    byOid.values().forEach(known -> known.state = CapturedTable.State.SUSPENDED);
    byOid.keySet().forEach(resent::add);
    changed();
  }

  public void request(long oid) {
    CapturedTable known = byOid.get(oid);
    if (known != null && !known.isSuspended()) {
      known.state = CapturedTable.State.RELOAD_REQUESTED;
      changed();
    }
  }

  public ResentTables resent() {
    return resent;
  }

  /** A table as it was last reviewed, unless it has left the stream. */
  public Optional<PublishedTable> seen(long oid) {
    return find(oid).map(known -> known.seen);
  }

  /** Whether rows under this relation may show what a column filter or a mask has hidden. */
  public boolean mayExpose(WalMessage.Relation relation) {
    return guard.mayExpose(relation, byOid);
  }

  /** Whether a table is as it was last reviewed. */
  boolean hasSeen(PublishedTable table) {
    return find(table.oid()).filter(known -> table.equals(known.seen)).isPresent();
  }

  Optional<CapturedTable> find(long oid) {
    return Optional.ofNullable(byOid.get(oid));
  }

  public boolean has(long oid) {
    return byOid.containsKey(oid);
  }

  /** Whether a table's schema has been sent, which a reload needs in order to clear its rows. */
  public boolean isDescribed(long oid) {
    CapturedTable known = byOid.get(oid);
    return known != null && known.schemaId != 0;
  }

  public boolean isSuspended(long oid) {
    CapturedTable known = byOid.get(oid);
    return known != null && known.isSuspended();
  }

  /** Whether some table awaits a reload that nothing is known to block. */
  public boolean awaitsReload() {
    return sync.isDue()
        || byOid.values().stream().anyMatch(known -> known.awaitsReload() && isReloadable(known));
  }

  /** What an operator must fix before a table can be reloaded, if anything. */
  public Optional<String> whyNotReloadable(PublishedTable table) {
    List<String> exposed = guard.exposed(table, byOid);

    if (!exposed.isEmpty()) {
      return Optional.of(
          "is held back: after a rename or a detach, the column filters and masks no longer cover %s. Add the new names to those settings. Any change to them lets the table go."
              .formatted(exposed));
    }
    return table.readable()
        ? Optional.empty()
        : Optional.of(
            "cannot be loaded, because the connector's role cannot read all its rows. Grant it USAGE on the schema and SELECT on the table, and BYPASSRLS if that has row security.");
  }

  /** The tables that await a reload. {@code delay} says what all reloads are waiting for. */
  public List<Problem> problems(String delay) {
    return byOid.values().stream()
        .filter(CapturedTable::awaitsReload)
        .flatMap(known -> Stream.ofNullable(known.seen))
        .map(
            table ->
                Problem.ofTable(
                    table.name(),
                    table.ancestors(),
                    whyNotReloadable(table).orElse("awaits a reload" + delay)))
        .toList();
  }

  /** The captured tables that are not among these. */
  List<CapturedTable> absentFrom(List<PublishedTable> tables) {
    Set<Long> present = tables.stream().map(PublishedTable::oid).collect(Collectors.toSet());
    return byOid.values().stream().filter(known -> !present.contains(known.oid)).toList();
  }

  /**
   * Forgets a table that is no longer published. A partition or child is suspended instead, so that
   * a reload removes its rows from its parent.
   */
  void leave(CapturedTable known) {
    if (known.root != 0 || known.child || known.isSuspended()) {
      suspend(known.oid, "it has left the stream, and perhaps its parent");
      known.seen = null;
    } else {
      forget(known);
    }
  }

  void forget(CapturedTable known) {
    byOid.remove(known.oid);
    known.fingerprint.hidden().ifPresent(hidden -> guard.departed.putIfAbsent(known.oid, hidden));
    changed();
  }

  /** The tables that had hidden columns when they left the stream. */
  List<Long> departedOids() {
    return List.copyOf(guard.departed.keySet());
  }

  void forgetDeparted(long oid) {
    guard.departed.remove(oid);
    changed();
  }

  /**
   * The table whose rows the WAL has under this relation; or null if they are left out. It suspends
   * a table that the relation does not fit.
   */
  @Nullable PublishedTable tableOf(WalMessage.Relation relation) {
    CapturedTable known = byOid.get(relation.oid());
    if (known == null || known.isSuspended()) {
      return null;
    }
    PublishedTable table = known.seen == null ? null : asIn(relation, known, known.seen);
    if (table == null) {
      suspend(relation.oid(), "the stream has it in a form that the catalog no longer shows");
    }
    return table;
  }

  /** The catalog's table as a relation has it, or null if the two do not fit. */
  private @Nullable PublishedTable asIn(
      WalMessage.Relation relation, CapturedTable known, PublishedTable seen) {
    if (known.logged == null) {
      return seen.name().equals(relation.name())
              && known.fingerprint.matchesRelation(seen.carried(relation), seen.names(), config)
          ? seen
          : null;
    }
    return known.name == relation.name().hashCode() ? known.logged.named(seen, relation) : null;
  }

  /**
   * Takes a table's name and columns from a schema event. Says whether it or a column was renamed.
   * A renamed partition is suspended, since a sink may keep its rows with those of others.
   */
  public boolean rename(long oid, QualifiedName name, LoggedColumns columns) {
    CapturedTable known = byOid.get(oid);
    if (known == null) {
      return false;
    }
    boolean moved = known.name != name.hashCode();
    boolean renamed = moved || (known.logged != null && known.logged.isRenamedIn(columns));
    if (moved && known.root != 0) {
      suspend(oid, "it is a partition, and was renamed");
    } else if (moved) {
      known.name = name.hashCode();
      known.fallbackTopic = topics.needsFallback(name);
      topics.use(topics.topic(name, known.fallbackTopic));
    }
    if (known.logged != null && known.logged.isReplacedIn(columns)) {
      suspend(oid, "a column was replaced with another of its name");
    }
    known.logged = known.logged == null ? null : known.logged.followedBy(columns);
    changed();
    return renamed;
  }

  /**
   * Forgets the column names of a table that was just admitted from a catalog which is past the
   * stream.
   */
  public void rewind(long oid) {
    find(oid).ifPresent(known -> known.logged = LoggedColumns.of(Map.of()));
  }

  /** Suspends the tables that have, or may have, a column of a type that a user made. */
  public void suspendUsersOfTypes(String reason) {
    byOid.values().stream()
        .filter(
            known ->
                known.seen == null
                    || known.seen.attributes().stream()
                        .anyMatch(column -> column.type() >= PublishedTableReader.FIRST_USER_OID))
        .forEach(known -> suspend(known.oid, reason));
  }

  /** Records the schema that the sinks are about to be told. */
  void described(CapturedTable known, long schemaId) {
    known.schemaId = schemaId;
    forgetDeparted(known.oid);
  }

  /** Merges in a table from an earlier epoch's note. Returns false if its schema id was known. */
  boolean mergeNote(CapturedTable noted, boolean reloaded) {
    CapturedTable known = byOid.get(noted.oid);
    if (known != null && known.schemaId == noted.schemaId) {
      return false;
    }
    boolean followed = !reloaded && (known == null || !known.isSuspended());
    if (known == null || known.schemaId == 0) {
      // The note comes before the rows of its reload, which may not have ended.
      noted.resends = config.hasForeignTopics() && (known == null ? reloaded : known.resends);
      byOid.put(noted.oid, noted);
    } else {
      known.otherSchemaId = noted.schemaId;
      known.otherName = noted.name;
      known.root = known.root == 0 ? noted.root : known.root;
      known.child |= noted.child;
    }
    if (!followed) {
      suspend(noted.oid, "an earlier run loaded it, and a sink may have it in that form");
    }
    changed();
    return true;
  }
}
