package io.lockstep.source.catalog;

import static java.util.stream.Collectors.joining;

import io.lockstep.postgres.catalog.Publication;
import io.lockstep.postgres.catalog.PublishableTable;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.postgres.trigger.SchemaLog;
import io.lockstep.postgres.trigger.SchemaTriggers;
import io.lockstep.protocol.Problem;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.source.config.SourceConfig;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One round of changes to a publication's tables. The server refuses updates and deletes on a
 * published table that has no replica identity, so such a table gets a full one first, or else
 * stays out.
 */
final class PublicationEdits {
  private static final Logger LOG = LoggerFactory.getLogger(PublicationEdits.class);

  /** Sets a short lock timeout, as waiting for a lock blocks the application and the stream. */
  static final String SHORT_LOCK_TIMEOUT = "SELECT set_config('lock_timeout', '100ms', true); ";

  /** Tables per ALTER PUBLICATION. Each takes a few entries of the lock table until the commit. */
  private static final int TABLES_AT_ONCE = 50;

  private final SourceConfig config;
  private final Connection connection;
  private final String publication;
  private final List<PublishableTable> all;
  private final List<PublishableTable> captured;
  private final Set<QualifiedName> published;
  private final List<Problem> problems = new ArrayList<>();
  private boolean metLocks;

  /** {@code published} has the tables under whose names the publication sends rows. */
  PublicationEdits(
      SourceConfig config,
      Connection connection,
      List<PublishableTable> all,
      Predicate<PublishableTable> isCaptured,
      Set<QualifiedName> published) {
    this.config = config;
    this.connection = connection;
    this.publication = QualifiedName.quote(config.publication());
    this.all = all;
    this.captured = all.stream().filter(isCaptured).toList();
    this.published = published;
  }

  List<Problem> problems() {
    return problems;
  }

  /** Whether a statement hit a lock timeout or a deadlock, so that a retry could do more. */
  boolean metLocks() {
    return metLocks;
  }

  /**
   * Maps each table to the name to list in the publication. The root is preferred, as it publishes
   * new partitions from their first row, unless a partition is not captured or the root is among
   * {@link #harmfulRoots}.
   */
  Map<PublishableTable, QualifiedName> wanted() {
    Set<PublishableTable> passing = new HashSet<>(captured);
    Set<QualifiedName> byPartition = harmfulRoots();
    all.stream()
        .filter(
            table -> !passing.contains(table) || !config.tables().captures(table.root(), List.of()))
        .forEach(table -> byPartition.add(table.root()));
    Map<PublishableTable, QualifiedName> wanted = new LinkedHashMap<>();
    captured.stream()
        .filter(table -> !table.isUnpublishable())
        .forEach(
            table ->
                wanted.put(
                    table, byPartition.contains(table.root()) ? table.name() : table.root()));
    return wanted;
  }

  /**
   * The roots that, if published, would make a partition refuse updates and deletes. A new
   * partition does not inherit REPLICA IDENTITY FULL; under {@code publish.via.partition.root} the
   * next round sets it.
   */
  private Set<QualifiedName> harmfulRoots() {
    boolean viaRoot = config.publishesViaRoot();
    return captured.stream()
        .filter(
            table ->
                table.isUnpublishable()
                    || (!table.ancestors().isEmpty() && !table.keyedRoot() && !viaRoot))
        .map(PublishableTable::root)
        .collect(Collectors.toCollection(HashSet::new));
  }

  private boolean isPublished(PublishableTable table) {
    return !Collections.disjoint(published, table.nameAndAncestors());
  }

  /** Reports the captured tables missing from a publication that this connector may not alter. */
  void listUnpublished() {
    captured.stream()
        .filter(table -> !isPublished(table))
        .forEach(
            table ->
                problems.add(
                    table.problem(
                        table.isUnpublishable() ? table.whyUnpublishable() : byHand(table))));
  }

  private String byHand(PublishableTable table) {
    return "passes the filters but is not replicated, and this connector may not publish it. As its owner, run "
        + (table.identified() ? "" : table.fullIdentitySql() + "; ")
        + "ALTER PUBLICATION "
        + publication
        + " ADD TABLE "
        + table.name().sql()
        + "; or leave it out with table.exclude.list.";
  }

  /** Makes the changes, given the publication's present entries. */
  void apply(Set<QualifiedName> entries, boolean dropsUncaptured) throws SQLException {
    Set<QualifiedName> unwanted = unwanted(dropsUncaptured);
    unwanted.retainAll(entries);
    unwanted.removeAll(alter("DROP", List.copyOf(unwanted)).keySet());
    captured.stream()
        .filter(PublishableTable::isUnpublishable)
        .forEach(table -> problems.add(table.problem(table.whyUnpublishable())));
    Map<QualifiedName, List<PublishableTable>> missing = new LinkedHashMap<>();
    Map<QualifiedName, String> obstacles = new HashMap<>();
    for (Map.Entry<PublishableTable, QualifiedName> each : wanted().entrySet()) {
      PublishableTable table = each.getKey();
      boolean sent =
          isPublished(table)
              && (entries.contains(table.name())
                  || Collections.disjoint(unwanted, table.ancestors()));
      String obstacle =
          sent && table.identified() ? null : table.owned() ? identify(table) : byHand(table);
      if (!sent) {
        missing.computeIfAbsent(each.getValue(), unused -> new ArrayList<>()).add(table);
        Optional.ofNullable(obstacle).ifPresent(text -> obstacles.put(each.getValue(), text));
      } else if (obstacle != null) {
        problems.add(
            table.problem(
                "is published with no replica identity, so the source refuses its updates and deletes. Run %s."
                    .formatted(table.fullIdentitySql())));
      }
    }
    obstacles.putAll(
        alter(
            "ADD",
            missing.keySet().stream().filter(entry -> !obstacles.containsKey(entry)).toList()));
    missing.forEach(
        (entry, tables) ->
            Optional.ofNullable(obstacles.get(entry))
                .ifPresent(text -> tables.forEach(table -> problems.add(table.problem(text)))));
  }

  /**
   * The entries to drop: those that make a table or a future partition refuse updates and, with
   * {@code uncapturedToo}, those with no captured rows.
   */
  private Set<QualifiedName> unwanted(boolean uncapturedToo) {
    Set<QualifiedName> unwanted = new HashSet<>();
    all.stream()
        .filter(table -> uncapturedToo || !table.identified() || table.isUnpublishable())
        .forEach(table -> unwanted.addAll(table.nameAndAncestors()));
    captured.forEach(table -> table.nameAndAncestors().forEach(unwanted::remove));

    if (config.capturesSchema()) {
      unwanted.remove(SchemaLog.TABLE);
    }
    Set<QualifiedName> harmful = harmfulRoots();
    for (PublishableTable table : captured) {
      if (harmful.contains(table.root())) {
        unwanted.addAll(table.isUnpublishable() ? table.nameAndAncestors() : table.ancestors());
      }
    }
    return unwanted;
  }

  /** Gives a table a replica identity if it has none. Returns why it could not, or null. */
  private @Nullable String identify(PublishableTable table) throws SQLException {
    if (table.identified()) {
      return null;
    }
    // Rows that are sent under the root's name are found by the root's identity.
    boolean rootToo = config.publishesViaRoot() && !table.ancestors().isEmpty();
    return attempt(
        table.fullIdentitySql()
            + (config.capturesSchema()
                ? "; " + SchemaTriggers.noteFullIdentitySql(table.oid())
                : Publication.find(connection, config.publication())
                    .filter(found -> found.isKeptFor(config.slot()))
                    .map(
                        found ->
                            "; " + found.noteFullIdentitySql(config.publication(), table.oid()))
                    .orElse(""))
            + (rootToo
                ? "; ALTER TABLE ONLY " + table.root().sql() + " REPLICA IDENTITY FULL"
                : ""));
  }

  /** Adds or drops publication entries. Returns those that failed, each with the reason. */
  private Map<QualifiedName, String> alter(String action, List<QualifiedName> tables)
      throws SQLException {
    Map<QualifiedName, String> failed = new HashMap<>();
    for (int from = 0; from < tables.size(); from += TABLES_AT_ONCE) {
      List<QualifiedName> some =
          tables.subList(from, Math.min(tables.size(), from + TABLES_AT_ONCE));
      String obstacle =
          attempt("ALTER PUBLICATION " + publication + " " + action + " TABLE " + list(some));
      if (obstacle != null && some.size() == 1) {
        failed.put(some.get(0), obstacle);
      } else if (obstacle != null) {
        for (QualifiedName table : some) {
          failed.putAll(alter(action, List.of(table)));
        }
      }
    }
    return failed;
  }

  /** Runs a statement. Returns what kept it from succeeding for now, or null. */
  private @Nullable String attempt(String statement) throws SQLException {
    try {
      Sql.execute(connection, SHORT_LOCK_TIMEOUT + statement);
      LOG.info("For publication {}: {}", publication, statement);
      return null;
    } catch (SQLException e) {
      String state = SqlErrors.state(e);
      boolean locked = state.equals("55P03") || state.equals("40P01");
      // These SQLSTATE classes mean that the table has just changed, or a privilege is missing.
      if (!locked && !state.matches("(42|22|3F|25|0A).*")) {
        throw e;
      }
      metLocks |= locked;
      return "is not replicated yet, because "
          + (locked
              ? "another session keeps it locked. End that session's transaction, or run "
              : "the source refused: " + e.getMessage() + ". As its owner, run ")
          + statement
          + ".";
    }
  }

  static String list(Collection<QualifiedName> tables) {
    return tables.stream().map(table -> "ONLY " + table.sql()).collect(joining(", "));
  }
}
