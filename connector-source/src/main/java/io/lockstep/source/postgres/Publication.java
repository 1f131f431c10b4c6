package io.lockstep.source.postgres;

import static java.util.Objects.requireNonNullElse;
import static java.util.stream.Collectors.joining;

import io.lockstep.protocol.Name;
import io.lockstep.source.config.SourceConfig;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Collections;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.kafka.connect.errors.ConnectException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Keeps the publication to the captured tables. It changes only a publication that it made, known
 * by its comment, unless {@code publication.autocreate.mode=filtered} was set explicitly.
 */
public final class Publication {
  private static final Logger LOG = LoggerFactory.getLogger(Publication.class);

  /** How the comment on a publication of ours begins. */
  public static final String COMMENT = "Kept by Lockstep for slot ";

  /** The ancestors of {@code c}, nearest first, as {@link Sql#names} reads them. */
  static final String ANCESTORS =
      """
      CASE WHEN c.relispartition THEN (
        SELECT array_agg(ARRAY[an.nspname::text, ac.relname::text] ORDER BY up.depth)
        FROM pg_partition_ancestors(c.oid) WITH ORDINALITY up(oid, depth)
        JOIN pg_class ac ON ac.oid = up.oid JOIN pg_namespace an ON an.oid = ac.relnamespace
        WHERE up.oid <> c.oid) END""";

  private static final String CANDIDATES =
      "SELECT "
          + ANCESTORS
          + """
           AS ancestors, n.nspname, c.relname,
            c.relreplident = 'f' OR EXISTS (
              SELECT FROM pg_index i WHERE i.indrelid = c.oid AND i.indimmediate AND i.indisvalid
                AND CASE c.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident END
            ) AS identified,
            has_schema_privilege(n.oid, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT') AS readable,
            pg_has_role(c.relowner, 'USAGE') AS owned
          FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
          WHERE c.relkind = 'r' AND c.relpersistence = 'p' AND c.oid >= 16384
            AND n.nspname NOT IN ('pg_catalog', 'information_schema')
          ORDER BY c.oid""";

  /** A table that holds rows and could be published. */
  public record Candidate(
      Name name, List<Name> ancestors, boolean identified, boolean readable, boolean owned) {
    public Name root() {
      return ancestors.isEmpty() ? name : ancestors.get(ancestors.size() - 1);
    }
  }

  private record Found(boolean allTables, boolean complete, String comment) {}

  private final SourceConfig config;
  private final Connection connection;
  private final String name;
  private final Set<Name> warned = new HashSet<>();

  public Publication(SourceConfig config, Connection connection) {
    this.config = config;
    this.connection = connection;
    this.name = Name.quote(config.publication());
  }

  private List<Candidate> candidates() throws SQLException {
    return Sql.query(
        connection,
        CANDIDATES,
        row ->
            new Candidate(
                new Name(row.getString("nspname"), row.getString("relname")),
                Sql.names(row, "ancestors"),
                row.getBoolean("identified"),
                row.getBoolean("readable"),
                row.getBoolean("owned")));
  }

  public List<Candidate> captured() throws SQLException {
    return candidates().stream().filter(this::isCaptured).toList();
  }

  private boolean isCaptured(Candidate table) {
    return config.captures(table.name(), table.ancestors());
  }

  private Optional<Found> find() throws SQLException {
    return Sql.query(
            connection,
            "SELECT puballtables, pubinsert AND pubupdate AND pubdelete AND pubtruncate,"
                + " coalesce(obj_description(oid, 'pg_publication'), '') FROM pg_publication WHERE pubname = ?",
            row -> new Found(row.getBoolean(1), row.getBoolean(2), row.getString(3)),
            config.publication())
        .stream()
        .findFirst();
  }

  /** What keeps this role from using or creating the publication. */
  Optional<String> problem(String role) throws SQLException {
    Optional<Found> found = find();
    if (found.isPresent()) {
      return problem(found.get());
    }
    String byHand = "CREATE PUBLICATION " + name + tableList(" FOR TABLE ", members(candidates()));
    if (config.publicationMode().equals("disabled")) {
      return Optional.of(
          "The publication does not exist, and publication.autocreate.mode is disabled. Run "
              + byHand
              + ".");
    }
    boolean mayCreate =
        Sql.holds(connection, "SELECT has_database_privilege(current_database(), 'CREATE')")
            && (config.publicationMode().equals("no_tables")
                || captured().stream().allMatch(Candidate::owned));
    return mayCreate
        ? Optional.empty()
        : Optional.of(
            "The publication does not exist, and "
                + role
                + " cannot create it: that takes CREATE on the database and"
                + " ownership of the tables. As their owner, run "
                + byHand
                + ".");
  }

  private Optional<String> problem(Found found) throws SQLException {
    if (!found.complete()) {
      return Optional.of(
          "The publication leaves out some operations, so the target would drift. Run ALTER PUBLICATION "
              + name
              + " SET (publish = 'insert, update, delete, truncate').");
    }
    if (found.comment().startsWith(COMMENT)
        && !found.comment().equals(COMMENT + config.slot())
        && !unpublished(captured()).isEmpty()) {
      return Optional.of(
          "The publication belongs to another connector, and lacks tables that this one captures. Set another publication.name.");
    }
    return Optional.empty();
  }

  /**
   * Checks a publication that a stream is going on with. It is never made anew, and gets no table
   * that it would harm.
   */
  public void resume() throws SQLException {
    Optional<Found> found = find();
    Optional<String> problem = found.isEmpty() ? Optional.empty() : problem(found.get());
    if (problem.isPresent()) {
      throw new ConnectException(problem.get());
    }
    update();
  }

  /** Creates the publication if need be, and brings it in line with the filters. */
  public void prepare() throws SQLException {
    Optional<String> problem = problem(Name.quote(Sql.text(connection, "SELECT current_user")));
    if (problem.isPresent()) {
      throw new ConnectException(problem.get());
    }
    Optional<Found> found = find();
    if (found.isEmpty()) {
      create();
    }
    // A table that was there at the start is published even with no replica identity.
    update(true);
  }

  private void create() throws SQLException {
    List<Candidate> all = candidates();
    String tables =
        switch (config.publicationMode()) {
          case "all_tables" -> {
            all.forEach(this::warnIfUnidentified);
            yield " FOR ALL TABLES";
          }
          case "no_tables" -> "";
          default -> {
            all.stream().filter(this::isCaptured).forEach(this::warnIfUnidentified);
            yield tableList(" FOR TABLE ", members(all));
          }
        };
    Sql.execute(
        connection,
        "CREATE PUBLICATION "
            + name
            + tables
            + " WITH (publish_via_partition_root = "
            + config.debezium().isPublishViaPartitionRoot()
            + "); COMMENT ON PUBLICATION "
            + name
            + " IS "
            + Sql.literal(COMMENT + config.slot()));
  }

  /** Publishes new tables, but none whose updates and deletes that would start to refuse. */
  public void update() throws SQLException {
    try {
      update(false);
    } catch (SQLException e) {
      if (!Set.of("42501", "55P03", "42P01", "40P01")
          .contains(requireNonNullElse(e.getSQLState(), ""))) {
        throw e;
      }
      LOG.warn(
          "Cannot add the new tables to publication {} for now, so they are not replicated yet: {}",
          name,
          e.getMessage());
    }
  }

  private void update(boolean evenUnidentified) throws SQLException {
    Found found =
        find()
            .orElseThrow(
                () ->
                    new ConnectException(
                        "Publication "
                            + name
                            + " was dropped, so changes since then are lost. Drop slot "
                            + config.slot()
                            + ", reset this connector's offsets, and set load.existing.rows=replace on the sink."));
    if (found.allTables()) {
      return;
    }
    List<Candidate> all = candidates();
    List<Candidate> missing = unpublished(all.stream().filter(this::isCaptured).toList());
    boolean ours =
        config.filtersPublicationExplicitly()
            || (config.publicationMode().equals("filtered")
                && found.comment().equals(COMMENT + config.slot()));
    Set<Name> wanted = members(all);
    Set<Name> added = new LinkedHashSet<>();
    Set<Name> heldBack = new HashSet<>();
    for (Candidate table : missing) {
      Name member = wanted.contains(table.name()) ? table.name() : table.root();
      if (!ours || !table.owned()) {
        warnOnce(
            table,
            "Table {} passes the filters but is not replicated. To add it, run ALTER PUBLICATION {} ADD TABLE {}");
        heldBack.add(member);
      } else if (table.identified() || evenUnidentified) {
        warnIfUnidentified(table);
        added.add(member);
      } else {
        warnOnce(
            table,
            "New table {} is not replicated: it has no replica identity, so adding it to {} would make its updates and"
                + " deletes fail. If it only takes inserts, add it by hand. Otherwise give it a primary key, or run ALTER TABLE {} REPLICA IDENTITY FULL");
        heldBack.add(member);
      }
    }
    added.removeAll(heldBack);
    alter("ADD", added);
    if (ours && evenUnidentified) {
      alter("DROP", uncaptured(all));
    }
  }

  private void alter(String action, Set<Name> tables) throws SQLException {
    if (!tables.isEmpty()) {
      LOG.info("Publication {}: {} {}", name, action, tables);
      Sql.execute(
          connection,
          "SELECT set_config('lock_timeout', '5s', true); ALTER PUBLICATION "
              + name
              + tableList(" " + action + " TABLE ", tables));
    }
  }

  /** The members of the publication that hold rows, but no captured ones. */
  private Set<Name> uncaptured(List<Candidate> all) throws SQLException {
    Set<Name> unwanted = new HashSet<>();
    all.forEach(table -> unwanted.addAll(family(table)));
    all.stream().filter(this::isCaptured).forEach(table -> unwanted.removeAll(family(table)));
    unwanted.retainAll(
        names(
            "SELECT n.nspname, c.relname FROM pg_publication p JOIN pg_publication_rel r ON r.prpubid = p.oid"
                + " JOIN pg_class c ON c.oid = r.prrelid JOIN pg_namespace n ON n.oid = c.relnamespace WHERE p.pubname = ?"));
    return unwanted;
  }

  public List<Candidate> unpublished(List<Candidate> tables) throws SQLException {
    Set<Name> published = names("SELECT n.nspname, c.relname" + new Membership(connection).from());
    return tables.stream().filter(table -> Collections.disjoint(published, family(table))).toList();
  }

  private static Set<Name> family(Candidate table) {
    Set<Name> family = new HashSet<>(table.ancestors());
    family.add(table.name());
    return family;
  }

  private Set<Name> names(String query) throws SQLException {
    return new HashSet<>(
        Sql.query(
            connection,
            query,
            row -> new Name(row.getString(1), row.getString(2)),
            config.publication()));
  }

  /** A wholly captured partitioned table is published as its root, to take in later partitions. */
  private Set<Name> members(List<Candidate> all) {
    Set<Name> partlyCaptured =
        all.stream()
            .filter(table -> !isCaptured(table) || !config.captures(table.root(), List.of()))
            .map(Candidate::root)
            .collect(Collectors.toSet());
    return all.stream()
        .filter(this::isCaptured)
        .map(table -> partlyCaptured.contains(table.root()) ? table.name() : table.root())
        .collect(Collectors.toCollection(LinkedHashSet::new));
  }

  private static String tableList(String lead, Set<Name> tables) {
    return tables.isEmpty()
        ? ""
        : tables.stream().map(table -> "ONLY " + table.sql()).collect(joining(", ", lead, ""));
  }

  private void warnIfUnidentified(Candidate table) {
    if (!table.identified()) {
      warnOnce(
          table,
          "Table {} has no replica identity, so once it is in publication {} the source will refuse its UPDATEs and"
              + " DELETEs. Unless it only has inserts, run ALTER TABLE {} REPLICA IDENTITY FULL");
    }
  }

  private void warnOnce(Candidate table, String format) {
    if (warned.add(table.name())) {
      LOG.warn(format, table.name(), name, table.name().sql());
    }
  }
}
