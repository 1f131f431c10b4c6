package io.lockstep.source.catalog;

import static java.util.stream.Collectors.joining;

import io.lockstep.postgres.catalog.Publication;
import io.lockstep.postgres.catalog.PublishableTable;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.protocol.Problem;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.source.config.SourceConfig;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.apache.kafka.connect.errors.ConnectException;

/**
 * The connector's publication. It changes only one that it made, known by its comment, unless
 * {@code publication.autocreate.mode=filtered} was set explicitly.
 */
public final class SourcePublication {

  /** How many times startup tries to publish a locked table, before leaving it for later. */
  private static final int FIRST_ATTEMPTS = 20;

  /**
   * What a publication leaves out.
   *
   * @param problems the captured tables that it does not send, or whose updates it makes fail
   * @param unlogged the captured tables that no publication can send
   */
  public record Gaps(List<Problem> problems, List<PublishableTable> unlogged) {}

  private final SourceConfig config;
  private final Connection connection;
  private final String name;

  public SourcePublication(SourceConfig config, Connection connection) {
    this.config = config;
    this.connection = connection;
    this.name = QualifiedName.quote(config.publication());
  }

  private Optional<Publication> find() throws SQLException {
    return Publication.find(connection, config.publication());
  }

  /** What keeps this role from using or creating the publication. */
  public Optional<String> problem(String role) throws SQLException {
    Optional<Publication> found = find();
    if (found.isPresent()) {
      return problem(found.get());
    }
    List<PublishableTable> all = PublishableTable.all(connection);
    List<PublishableTable> captured = all.stream().filter(config.tables()::captures).toList();
    Set<QualifiedName> members = new LinkedHashSet<>(edits(all, Set.of()).wanted().values());
    String byHand =
        captured.stream()
                .filter(table -> !table.identified() && !table.isUnpublishable())
                .map(table -> table.fullIdentitySql() + "; ")
                .collect(joining())
            + "CREATE PUBLICATION "
            + name
            + (members.isEmpty() ? "" : " FOR TABLE " + PublicationEdits.list(members))
            + (Sql.majorVersion(connection) >= 18
                ? ", adding WITH (publish_generated_columns = stored) if a replica identity has a generated column"
                : "");
    if (config.publicationMode().equals("disabled")) {
      return Optional.of(
          "The publication does not exist, and publication.autocreate.mode is disabled. Run %s."
              .formatted(byHand));
    }
    List<QualifiedName> harmed =
        all.stream()
            .filter(
                table ->
                    table.logged()
                        && (table.isUnpublishable()
                            || (!table.identified() && !config.tables().captures(table))))
            .map(PublishableTable::name)
            .toList();
    if (config.publicationMode().equals("all_tables") && !harmed.isEmpty()) {
      return Optional.of(
          "Under a publication of all tables, the source would refuse updates and deletes on %s. Give those a key as their replica identity, or remove publication.autocreate.mode."
              .formatted(harmed));
    }
    boolean mayCreate =
        Sql.anyTrue(connection, "SELECT has_database_privilege(current_database(), 'CREATE')")
            && (config.publicationMode().equals("no_tables")
                || captured.stream().allMatch(PublishableTable::owned));
    return mayCreate
        ? Optional.empty()
        : Optional.of(
            "The publication does not exist, and %s cannot create it: that takes CREATE on the database and ownership of the tables. As their owner, run %s."
                .formatted(role, byHand));
  }

  private Optional<String> problem(Publication found) throws SQLException {
    if (!found.complete()) {
      return Optional.of(incomplete());
    }
    if (found.comment().startsWith(Publication.COMMENT)
        && !found.isKeptFor(config.slot())
        && !Publication.unpublished(
                connection, config.publication(), config.tables().capturedTables(connection))
            .isEmpty()) {
      return Optional.of(
          "The publication belongs to another connector, and lacks tables that this one captures. Set another publication.name.");
    }
    return Optional.empty();
  }

  private String incomplete() {
    return "The publication leaves out some operations, so the target would drift. Run ALTER PUBLICATION %s SET (publish = 'insert, update, delete, truncate')."
        .formatted(name);
  }

  /** Checks and updates the publication of a resumed stream. A missing one is not created again. */
  public void resume() throws SQLException {
    Optional<Publication> found = find();
    Optional<String> problem =
        found.isEmpty() || !found.get().complete() ? Optional.empty() : problem(found.get());
    if (problem.isPresent()) {
      throw new ConnectException(problem.get());
    }
    update();
  }

  /** Creates the publication if need be, and brings it in line with the filters. */
  public void prepare() throws SQLException {
    Optional<String> problem = problem(Sql.role(connection));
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

  /** Creates the publication with no table list, since a list would lock every table at once. */
  private void create() throws SQLException {
    boolean allTables = config.publicationMode().equals("all_tables");
    for (PublishableTable table :
        allTables ? config.tables().capturedTables(connection) : List.<PublishableTable>of()) {
      if (!table.identified()) {
        Sql.execute(connection, PublicationEdits.SHORT_LOCK_TIMEOUT + table.fullIdentitySql());
      }
    }
    Sql.execute(
        connection,
        "CREATE PUBLICATION "
            + name
            + (allTables ? " FOR ALL TABLES" : "")
            + " WITH (publish_via_partition_root = "
            + config.publishesViaRoot()
            + (Sql.majorVersion(connection) >= 18 && config.manages(Optional.empty())
                ? ", publish_generated_columns = stored"
                : "")
            + "); COMMENT ON PUBLICATION "
            + name
            + " IS "
            + Sql.literal(Publication.COMMENT + config.slot()));
  }

  /** Publishes new tables, fixes those whose writes it makes fail, and returns what is left. */
  public Gaps update() throws SQLException {
    List<PublishableTable> all = PublishableTable.all(connection);
    List<Problem> problems = new ArrayList<>(edit(all, false).problems());
    PublishableTable spatial =
        all.stream().filter(config.tables()::leavesToPostgis).findAny().orElse(null);
    if (spatial != null && spatial.readable() && hasUsersRows(spatial)) {
      problems.add(
          spatial.problem(
              "is PostGIS's and is not replicated, but has rows that were added to it. Copy those to the target, and put the table in table.exclude.list;"
                  + " or set table.ignore.builtin=false here and load.existing.rows=merge on the sink."));
    }
    return new Gaps(
        problems,
        all.stream()
            .filter(
                table ->
                    !table.logged() && config.tables().captures(table.name(), table.ancestors()))
            .toList());
  }

  /** Whether users added rows to an extension's table, going by its condition for pg_dump. */
  private boolean hasUsersRows(PublishableTable table) throws SQLException {
    for (String condition :
        Sql.texts(
            connection,
            "SELECT condition FROM pg_extension, unnest(extconfig, extcondition) dumped(relation, condition) WHERE relation = ?::oid",
            table.oid())) {
      if (Sql.anyTrue(
          connection, "SELECT EXISTS (SELECT FROM " + table.name().sql() + " " + condition + ")")) {
        return true;
      }
    }
    return false;
  }

  private PublicationEdits edit(List<PublishableTable> all, boolean dropsUncaptured)
      throws SQLException {
    Publication found =
        find()
            .orElseThrow(
                () ->
                    new ConnectException(
                        "Publication %s was dropped or renamed. Give it its name back or create it again, and restart the task: every table is then reloaded."
                            .formatted(name)));
    if (!found.complete()) {
      throw new ConnectException(incomplete() + " Then restart the task: every table is reloaded.");
    }
    PublicationEdits edits = edits(all, Publication.members(connection, config.publication()));
    if (!config.manages(Optional.of(found))) {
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
        Set.copyOf(
            Sql.query(
                connection,
                "SELECT n.nspname, c.relname FROM pg_publication p JOIN pg_publication_rel r ON r.prpubid = p.oid"
                    + " JOIN pg_class c ON c.oid = r.prrelid JOIN pg_namespace n ON n.oid = c.relnamespace WHERE p.pubname = ?",
                Sql::name,
                config.publication())),
        dropsUncaptured);
    return edits;
  }

  private PublicationEdits edits(List<PublishableTable> all, Set<QualifiedName> published) {
    return new PublicationEdits(
        config,
        connection,
        all.stream().filter(PublishableTable::logged).toList(),
        config.tables()::captures,
        published);
  }
}
