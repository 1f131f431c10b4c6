package io.lockstep.sink.schema;

import static java.util.Objects.requireNonNullElse;
import static java.util.stream.Collectors.joining;

import io.lockstep.postgres.catalog.CatalogReader;
import io.lockstep.postgres.catalog.TableDefinition;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.protocol.Column;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.scheduler.batch.Change;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.target.CannotApplyException;
import io.lockstep.sink.target.TargetConnections;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Changes the target's tables, or collects what it would have run if {@code schema.evolution}
 * forbids that.
 */
final class Ddl {
  private static final Logger LOG = LoggerFactory.getLogger(Ddl.class);

  private final Connection connection;
  private final CatalogReader catalog;
  private final SinkConfig config;
  private final SchemaPolicy policy;
  private final Set<String> pending = new LinkedHashSet<>();
  private final List<String> done = new ArrayList<>();
  private @Nullable Change firstPending;

  Ddl(Connection connection, CatalogReader catalog, SinkConfig config, SchemaPolicy policy) {
    this.policy = policy;
    this.connection = connection;
    this.catalog = catalog;
    this.config = config;
  }

  boolean isAllowed() {
    return config.evolution() == SinkConfig.Evolution.BASIC && policy.ownsTables();
  }

  SchemaPolicy policy() {
    return policy;
  }

  void run(Change cause, String statement) throws SQLException {
    policy.beforeDdl(cause, statement);
    if (isAllowed()) {
      LOG.info("For {}: {}", cause.unit().describe(), statement);
      Sql.execute(
          connection,
          TargetConnections.DATABASE_PATH + "; " + statement + "; " + TargetConnections.OWN_PATH);
      done.add(statement);
      catalog.forget();
    } else {
      pending.add(statement);
      firstPending = requireNonNullElse(firstPending, cause);
    }
  }

  void alter(Change cause, QualifiedName table, String action) throws SQLException {
    run(cause, "ALTER TABLE " + table.sql() + " " + action);
  }

  /** Takes a table out of its first parent. */
  void detach(Change cause, TableDefinition table) throws SQLException {
    QualifiedName parent = table.ancestors().get(0);
    if (table.partition()) {
      alter(cause, parent, "DETACH PARTITION " + table.name().sql());
    } else {
      alter(cause, table.name(), "NO INHERIT " + parent.sql());
    }
  }

  /**
   * A script for the operator: the DDL that the error rolls back, the pending DDL, and then this
   * statement.
   */
  String script(String statement) {
    return Stream.of(done, pending, List.of(statement))
        .flatMap(Collection::stream)
        .collect(joining(";\n", "\n", ";"));
  }

  /** Stops with all the DDL that is still to be run, if there is any. */
  void refuseIfPending() {
    if (firstPending != null) {
      throw new CannotApplyException(
          firstPending,
          "the target's tables differ from the source's, and schema.evolution is none. Run this on the target, and restart the task:\n%s;"
              .formatted(String.join(";\n", pending)));
    }
  }

  /** A column's type as the target names it, or its base type if the target lacks the domain. */
  String type(Change cause, Column column) throws SQLException {
    for (Column.Type type : List.of(column.type(), column.base())) {
      QualifiedName name =
          type.name().schema().equals("pg_catalog")
              ? type.name()
              : config.router().inMappedSchema(type.name());
      Optional<String> found = catalog.type(name, type.modifier());
      if (found.isPresent()) {
        return found.get();
      }
    }
    throw new CannotApplyException(
        cause,
        "column %s has the type %s, which the target lacks. Create the type or its extension there as on the source, and restart the task."
            .formatted(QualifiedName.quote(column.name()), column.type().name()));
  }
}
