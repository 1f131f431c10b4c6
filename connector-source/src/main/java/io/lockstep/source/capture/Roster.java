package io.lockstep.source.capture;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import io.lockstep.protocol.MessageCodec;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.postgres.Catalog;
import io.lockstep.source.postgres.CatalogTable;
import io.lockstep.source.postgres.WalMessage;
import io.lockstep.source.publish.Formats;
import io.lockstep.source.publish.TableFormat;
import java.sql.SQLException;
import java.util.Arrays;
import java.util.Comparator;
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
 * The stream's tables, and which of them the stream can no longer follow. Such a table is withheld
 * until a reload has replaced its rows. The capture thread owns it.
 */
final class Roster {
  private static final Logger LOG = LoggerFactory.getLogger(Roster.class);

  private final SourceConfig config;
  private final Formats formats;
  private final Map<Long, Member> members = new LinkedHashMap<>();

  /** The filters under which every table was last looked at. */
  private String filters;

  private @Nullable String written;

  /** A roster as {@link #write} left it; or, given nothing, an empty one. */
  Roster(SourceConfig config, Formats formats, String stored) {
    this.config = config;
    this.formats = formats;
    String[] parts = Packing.unpack(stored).split(" ", -1);
    filters = stored.isEmpty() ? currentFilters() : parts[0];
    Arrays.stream(parts)
        .skip(1)
        .map(Member::read)
        .forEach(member -> members.put(member.oid, member));
  }

  boolean hasSameFilters() {
    return filters.equals(currentFilters());
  }

  private String currentFilters() {
    return Long.toHexString(MessageCodec.digest(config.tableFilters()));
  }

  String write() {
    if (written == null) {
      written =
          Packing.pack(
              Stream.concat(Stream.of(filters), members.values().stream().map(Member::write))
                  .collect(joining(" ")));
    }
    return written;
  }

  /** Takes a table in as it is: the stream has all of it from here on. */
  void admit(CatalogTable table) {
    Member member = members.get(table.oid());
    if (member == null || member.name != table.name().hashCode()) {
      member = new Member(table.oid(), Fingerprint.of(table, config));
      member.spareTopic = collides(table);
      members.put(table.oid(), member);
    }
    member.fingerprint = Fingerprint.of(table, config);
    member.root = table.root();
    member.name = table.name().hashCode();
    member.withheld = false;
    member.seen = table;
    written = null;
  }

  /** Kafka refuses two topics whose names differ only by '.' against '_'. */
  private boolean collides(CatalogTable table) {
    String topic = formats.topic(table.name());
    String folded = topic.replace('.', '_');
    return members.values().stream()
        .filter(other -> other.oid != table.oid())
        .flatMap(other -> Stream.ofNullable(other.seen))
        .map(this::topic)
        .anyMatch(
            other ->
                other.length() == topic.length()
                    && !other.equals(topic)
                    && other.replace('.', '_').equals(folded));
  }

  private String topic(CatalogTable table) {
    Member member = members.get(table.oid());
    return member != null && member.spareTopic
        ? formats.spareTopic(table.name())
        : formats.topic(table.name());
  }

  /** Compares a table with what the stream knows of it, and says whether the stream can follow. */
  boolean review(CatalogTable table) {
    Member member = members.get(table.oid());
    if (member == null) {
      boolean followed = wasCapturedFromBirth(table);
      admit(table);
      if (!followed) {
        withhold(table.oid(), "it is new to the stream");
      }
      return followed;
    }
    if (!member.withheld && !table.equals(member.seen)) {
      Fingerprint now = Fingerprint.of(table, config);
      Optional<String> obstacle = member.fingerprint.obstacle(now, table);
      member.seen = table;
      if (obstacle.isPresent()) {
        withhold(table.oid(), obstacle.get());
      } else {
        member.fingerprint = member.fingerprint.followedBy(now);
        written = null;
      }
    }
    return !member.withheld;
  }

  /** A partition made under a root that the stream has was published from its first row on. */
  private boolean wasCapturedFromBirth(CatalogTable table) {
    return table.bornPartition()
        && table.membership() == 0
        && hasSameFilters()
        && members.values().stream()
            .anyMatch(other -> other.root == table.root() && !other.withheld)
        && members.values().stream().noneMatch(other -> other.name == table.name().hashCode());
  }

  /** Reviews every table, known ones first so that they keep their topics. */
  void reviewAll(List<CatalogTable> tables) {
    tables.stream()
        .sorted(Comparator.comparing(table -> !members.containsKey(table.oid())))
        .toList()
        .forEach(this::review);
    filters = currentFilters();
    written = null;
  }

  void withhold(long oid, String reason) {
    Member member = members.get(oid);
    if (member != null && !member.withheld) {
      LOG.warn(
          "Table {} will be reloaded, because {}. Its changes wait until then.",
          member.seen == null ? "with OID " + oid : member.seen.name(),
          reason);
      member.withheld = true;
      written = null;
    }
  }

  boolean has(long oid) {
    return members.containsKey(oid);
  }

  /** Whether the stream has told of a table, which a reload needs in order to clear its rows. */
  boolean isDescribed(long oid) {
    Member member = members.get(oid);
    return member != null && member.shapeId != 0;
  }

  boolean isWithheld(long oid) {
    Member member = members.get(oid);
    return member != null && member.withheld;
  }

  boolean awaitsReload() {
    return members.values().stream().anyMatch(member -> member.withheld);
  }

  /** The members that are not among these tables. */
  List<Member> absentFrom(List<CatalogTable> tables) {
    Set<Long> present = tables.stream().map(CatalogTable::oid).collect(Collectors.toSet());
    return members.values().stream().filter(member -> !present.contains(member.oid)).toList();
  }

  /** The members that these tables were, under another name. */
  List<Member> renamedAmong(List<CatalogTable> tables) {
    return tables.stream()
        .flatMap(
            table ->
                Stream.ofNullable(members.get(table.oid()))
                    .filter(member -> member.name != table.name().hashCode()))
        .toList();
  }

  void forget(Member member) {
    members.remove(member.oid);
    written = null;
  }

  /**
   * How a relation's rows are sent, or null if they are not. Call it only for rows that are about
   * to be.
   */
  @Nullable TableFormat format(WalMessage.Relation relation, Catalog catalog) throws SQLException {
    TableFormat format = expectedFormat(relation, catalog);
    return format == null ? null : sent(relation.oid(), format);
  }

  /** What {@link #format} would give now. */
  @Nullable TableFormat expectedFormat(WalMessage.Relation relation, Catalog catalog)
      throws SQLException {
    catalog.table(relation.oid()).ifPresent(this::review);
    Member member = members.get(relation.oid());
    if (member == null || member.withheld) {
      return null;
    }
    if (member.seen == null
        || !member.seen.name().equals(relation.name())
        || !member.fingerprint.explains(relation, config)) {
      withhold(relation.oid(), "the stream has it in a form that the catalog no longer shows");
      return null;
    }
    return formats.of(relation, member.seen, catalog, topic(member.seen));
  }

  /**
   * The format of a relation that a transaction in progress writes; or null, unless the catalog has
   * it just so.
   */
  @Nullable TableFormat committedFormat(WalMessage.Relation relation, Catalog catalog)
      throws SQLException {
    CatalogTable table = catalog.table(relation.oid()).orElse(null);
    return table != null && review(table) && table.relation().equals(relation)
        ? formats.of(relation, table, catalog, topic(table))
        : null;
  }

  /** The format of an admitted table, as the catalog has it. */
  TableFormat format(CatalogTable table, Catalog catalog) throws SQLException {
    return sent(table.oid(), formats.of(table.relation(), table, catalog, topic(table)));
  }

  private TableFormat sent(long oid, TableFormat format) {
    requireNonNull(members.get(oid)).shapeId = format.shapeId();
    written = null;
    return format;
  }
}
