package io.lockstep.source.postgres;

import static java.util.stream.Collectors.joining;

import io.lockstep.protocol.Problem;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.source.config.SourceConfig;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.apache.kafka.connect.errors.ConnectException;
import org.jspecify.annotations.Nullable;

/**
 * The connector's publication. It changes only one that it made, known by its comment, unless
 * {@code publication.autocreate.mode=filtered} was set explicitly.
 */
public final class Publication {
  /** How the comment on a publication of ours begins. */
  public static final String COMMENT = "Kept by Lockstep for slot ";

  /**
   * How often a start tries for the locks that publishing takes, before it leaves a table for
   * later.
   */
  private static final int FIRST_ATTEMPTS = 20;

  /**
   * What a publication leaves out.
   *
   * @param problems the captured tables that it does not send, or harms
   * @param unlogged the captured tables that no publication can send
   */
  public record Gaps(List<Problem> problems, List<PublishableTable> unlogged) {}

  private record Found(
      boolean allTables, boolean complete, boolean lacksGenerated, String comment) {}

  private final SourceConfig config;
  private final Connection connection;
  private final String name;

  public Publication(SourceConfig config, Connection connection) {
    this.config = config;
    this.connection = connection;
    this.name = QualifiedName.quote(config.publication());
  }

  /** The logged tables that pass the filters. */
  public List<PublishableTable> captured() throws SQLException {
    return PublishableTable.all(connection).stream().filter(this::isCaptured).toList();
  }

  private boolean isCaptured(PublishableTable table) {
    return table.logged()
        && config.captures(table.name(), table.ancestors())
        && !isLeftToPostgis(table);
  }

  private boolean isLeftToPostgis(PublishableTable table) {
    return table.postgis() && config.leavesOutSpatialRefSys();
  }

  /** PostGIS's {@code spatial_ref_sys}, if it passes the filters and is left out all the same. */
  public Optional<PublishableTable> spatialRefSys() throws SQLException {
    return spatialRefSys(PublishableTable.all(connection));
  }

  private Optional<PublishableTable> spatialRefSys(List<PublishableTable> all) {
    return all.stream()
        .filter(table -> isLeftToPostgis(table) && config.captures(table.name(), List.of()))
        .findAny();
  }

  private Optional<Found> find() throws SQLException {
    return Sql.query(
            connection,
            "SELECT puballtables, pubinsert AND pubupdate AND pubdelete AND pubtruncate, to_jsonb(p) ->> 'pubgencols' = 'n',"
                + " coalesce(obj_description(oid, 'pg_publication'), '') FROM pg_publication p WHERE pubname = ?",
            row ->
                new Found(
                    row.getBoolean(1), row.getBoolean(2), row.getBoolean(3), row.getString(4)),
            config.publication())
        .stream()
        .findFirst();
  }

  /** Whether a connector with this slot made the publication. */
  public boolean isKeptForSlot() throws SQLException {
    return find().filter(found -> found.comment().equals(COMMENT + config.slot())).isPresent();
  }

  /** Whether this connector keeps the publication, or will create it. */
  public boolean isManaged() throws SQLException {
    return isManaged(find().orElse(null));
  }

  private boolean isManaged(@Nullable Found found) {
    return config.filtersPublicationExplicitly()
        || (Set.of("filtered", "all_tables").contains(config.publicationMode())
            && (found == null || found.comment().equals(COMMENT + config.slot())));
  }

  /** What keeps this role from using or creating the publication. */
  Optional<String> problem(String role) throws SQLException {
    Optional<Found> found = find();
    if (found.isPresent()) {
      return problem(found.get());
    }
    List<PublishableTable> all = PublishableTable.all(connection);
    List<PublishableTable> captured = all.stream().filter(this::isCaptured).toList();
    Set<QualifiedName> members = new LinkedHashSet<>(edits(all, Set.of()).wanted().values());
    String byHand =
        captured.stream()
                .filter(table -> !table.identified() && !table.isUnpublishable())
                .map(table -> table.fullIdentitySql() + "; ")
                .collect(joining())
            + "CREATE PUBLICATION "
            + name
            + (members.isEmpty() ? "" : " FOR TABLE " + PublicationEdits.list(members))
            + (connection.getMetaData().getDatabaseMajorVersion() >= 18
                ? ", adding WITH (publish_generated_columns = stored) if a replica identity has a generated column"
                : "");
    if (config.publicationMode().equals("disabled")) {
      return Optional.of(
          "The publication does not exist, and publication.autocreate.mode is disabled. Run "
              + byHand
              + ".");
    }
    List<QualifiedName> harmed =
        all.stream()
            .filter(
                table ->
                    table.logged()
                        && (table.isUnpublishable() || (!table.identified() && !isCaptured(table))))
            .map(PublishableTable::name)
            .toList();
    if (config.publicationMode().equals("all_tables") && !harmed.isEmpty()) {
      return Optional.of(
          "Under a publication of all tables, the source would refuse updates and deletes on "
              + harmed
              + ". Give those a key as their replica identity, or remove publication.autocreate.mode.");
    }
    boolean mayCreate =
        Sql.holds(connection, "SELECT has_database_privilege(current_database(), 'CREATE')")
            && (config.publicationMode().equals("no_tables")
                || captured.stream().allMatch(PublishableTable::owned));
    return mayCreate
        ? Optional.empty()
        : Optional.of(
            "The publication does not exist, and "
                + role
                + " cannot create it: that takes CREATE on the database and ownership of the tables. As their owner, run "
                + byHand
                + ".");
  }

  private Optional<String> problem(Found found) throws SQLException {
    if (!found.complete()) {
      return Optional.of(incomplete());
    }
    if (found.comment().startsWith(COMMENT)
        && !found.comment().equals(COMMENT + config.slot())
        && !unpublished(captured()).isEmpty()) {
      return Optional.of(
          "The publication belongs to another connector, and lacks tables that this one captures. Set another publication.name.");
    }
    return Optional.empty();
  }

  private String incomplete() {
    return "The publication leaves out some operations, so the target would drift. Run ALTER PUBLICATION "
        + name
        + " SET (publish = 'insert, update, delete, truncate').";
  }

  /** Checks a publication that a stream is going on with. It is never made anew. */
  public void resume() throws SQLException {
    Optional<Found> found = find();
    Optional<String> problem =
        found.isEmpty() || !found.get().complete() ? Optional.empty() : problem(found.get());
    if (problem.isPresent()) {
      throw new ConnectException(problem.get());
    }
    update();
  }

  /** Creates the publication if need be, and brings it in line with the filters. */
  public void prepare() throws SQLException {
    Optional<String> problem =
        problem(QualifiedName.quote(Sql.text(connection, "SELECT current_user")));
    if (problem.isPresent()) {
      throw new ConnectException(problem.get());
    }
    if (find().isEmpty()) {
      create();
    }
    for (int attempt = 1; attempt <= FIRST_ATTEMPTS; attempt++) {
      PublicationEdits edits = edit(PublishableTable.all(connection), true);
      if (!edits.metLocks()) {
        return;
      }
    }
  }

  /** It begins empty, since one statement would lock every table at once. */
  private void create() throws SQLException {
    boolean allTables = config.publicationMode().equals("all_tables");
    for (PublishableTable table : allTables ? captured() : List.<PublishableTable>of()) {
      if (!table.identified()) {
        Sql.execute(connection, PublicationEdits.BRIEFLY + table.fullIdentitySql());
      }
    }
    Sql.execute(
        connection,
        "CREATE PUBLICATION "
            + name
            + (allTables ? " FOR ALL TABLES" : "")
            + " WITH (publish_via_partition_root = "
            + config.debezium().isPublishViaPartitionRoot()
            + (connection.getMetaData().getDatabaseMajorVersion() >= 18 && isManaged(null)
                ? ", publish_generated_columns = stored"
                : "")
            + "); COMMENT ON PUBLICATION "
            + name
            + " IS "
            + Sql.literal(COMMENT + config.slot()));
  }

  /**
   * Publishes new tables, mends those whose writes the publication makes fail, and says what is
   * left.
   */
  public Gaps update() throws SQLException {
    List<PublishableTable> all = PublishableTable.all(connection);
    List<Problem> problems = new ArrayList<>(edit(all, false).problems());
    PublishableTable spatial = spatialRefSys(all).orElse(null);
    if (spatial != null && spatial.readable() && hasUsersRows(spatial)) {
      problems.add(
          spatial.problem(
              "is PostGIS's and is not replicated, but has rows that were added to it. Copy those to the target, and put the table in table.exclude.list;"
                  + " or set table.ignore.builtin=false here and load.existing.rows=merge on the sink."));
    }
    return new Gaps(
        problems,
        all.stream()
            .filter(table -> !table.logged() && config.captures(table.name(), table.ancestors()))
            .toList());
  }

  /** An extension gives pg_dump the condition for the rows that its own script does not make. */
  private boolean hasUsersRows(PublishableTable table) throws SQLException {
    for (String condition :
        Sql.query(
            connection,
            "SELECT condition FROM pg_extension, unnest(extconfig, extcondition) dumped(relation, condition) WHERE relation = ?::oid",
            row -> row.getString(1),
            table.oid())) {
      if (Sql.holds(
          connection, "SELECT EXISTS (SELECT FROM " + table.name().sql() + " " + condition + ")")) {
        return true;
      }
    }
    return false;
  }

  private PublicationEdits edit(List<PublishableTable> all, boolean dropsUncaptured)
      throws SQLException {
    Found found =
        find()
            .orElseThrow(
                () ->
                    new ConnectException(
                        "Publication "
                            + name
                            + " was dropped or renamed. Give it its name back or create it again, and restart the task: every table is then reloaded."));
    if (!found.complete()) {
      throw new ConnectException(incomplete() + " Then restart the task: every table is reloaded.");
    }
    PublicationEdits edits =
        edits(all, names("SELECT n.nspname, c.relname" + new PublicationQuery(connection).from()));
    if (!isManaged(found)) {
      edits.listUnpublished();
      return edits;
    }
    if (found.lacksGenerated()) {
      // From PostgreSQL 18, a table whose identity has an unpublished generated column takes no
      // updates.
      Sql.execute(
          connection, "ALTER PUBLICATION " + name + " SET (publish_generated_columns = stored)");
    }
    edits.apply(
        names(
            "SELECT n.nspname, c.relname FROM pg_publication p JOIN pg_publication_rel r ON r.prpubid = p.oid"
                + " JOIN pg_class c ON c.oid = r.prrelid JOIN pg_namespace n ON n.oid = c.relnamespace WHERE p.pubname = ?"),
        dropsUncaptured);
    return edits;
  }

  private PublicationEdits edits(List<PublishableTable> all, Set<QualifiedName> published) {
    return new PublicationEdits(
        config,
        connection,
        all.stream().filter(PublishableTable::logged).toList(),
        this::isCaptured,
        published);
  }

  public List<PublishableTable> unpublished(List<PublishableTable> tables) throws SQLException {
    Set<QualifiedName> published =
        names("SELECT n.nspname, c.relname" + new PublicationQuery(connection).from());
    return tables.stream().filter(table -> Collections.disjoint(published, table.line())).toList();
  }

  private Set<QualifiedName> names(String query) throws SQLException {
    return new HashSet<>(
        Sql.query(
            connection,
            query,
            row -> new QualifiedName(row.getString(1), row.getString(2)),
            config.publication()));
  }
}
