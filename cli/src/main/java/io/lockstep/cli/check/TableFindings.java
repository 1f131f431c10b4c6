package io.lockstep.cli.check;

import static java.util.stream.Collectors.joining;

import io.lockstep.cli.deploy.ReplicatedTables;
import io.lockstep.postgres.catalog.CatalogReader;
import io.lockstep.postgres.catalog.ColumnDefinition;
import io.lockstep.postgres.catalog.Publication;
import io.lockstep.postgres.catalog.PublishableTable;
import io.lockstep.postgres.catalog.TypeCompatibility;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.sink.config.SinkConfig;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Checks that each replicated table can be published, and that its target table fits it. */
public final class TableFindings {
  private final Connection source;
  private final Connection target;
  private final ReplicatedTables replicated;
  private final boolean started;
  private final boolean evolves;
  private final boolean full;
  private final Set<Finding> findings = new LinkedHashSet<>();

  /**
   * {@code started} says that the stream has begun, so rows in the target are expected. With {@code
   * full}, the sink makes the target's tables as the source has them.
   */
  public TableFindings(
      Connection source,
      Connection target,
      ReplicatedTables replicated,
      boolean started,
      boolean full) {
    this.full = full;
    this.source = source;
    this.target = target;
    this.replicated = replicated;
    this.started = started;
    this.evolves = replicated.sinkConfig.evolution() == SinkConfig.Evolution.BASIC;
  }

  public List<Finding> find() throws SQLException {
    List<PublishableTable> tables = replicated.tables(source);
    if (tables.isEmpty()) {
      findings.add(Finding.warning("source", "No table passes the filters.", ""));
    }
    boolean managed = replicated.sourceConfig.managesPublication(source);
    Set<PublishableTable> unpublished =
        Publication.find(source, replicated.sourceConfig.publication()).isPresent()
            ? Set.copyOf(
                Publication.unpublished(source, replicated.sourceConfig.publication(), tables))
            : Set.of();
    for (PublishableTable table : tables) {
      if (table.isUnpublishable()) {
        findings.add(Finding.problem("source", table.problem(table.whyUnpublishable()).text(), ""));
      } else if (!table.identified()) {
        boolean mendsItself = managed && table.owned();
        findings.add(
            new Finding(
                !mendsItself,
                "source",
                "Table "
                    + table.name()
                    + " has no replica identity, without which a published table takes no updates or deletes. Give it a primary key, or else "
                    + (mendsItself ? "the connector runs this:" : "run this as its owner:"),
                table.fullIdentitySql()));
      }
      if (unpublished.contains(table) && !table.isUnpublishable() && !(managed && table.owned())) {
        findings.add(
            Finding.problem(
                "source",
                "Table "
                    + table.name()
                    + " passes the filters, but the connector may not publish it. Leave it out with table.exclude.list, or else:",
                "ALTER PUBLICATION "
                    + QualifiedName.quote(replicated.sourceConfig.publication())
                    + " ADD TABLE "
                    + table.name().sql()));
      }

      if (!Sql.anyTrue(source, "SELECT has_schema_privilege(?, 'USAGE')", table.name().schema())) {
        continue; // The source connector's validation has said so.
      }
      if (full) {
        continue;
      }
      QualifiedName home = replicated.destination(target, table).orElse(null);
      if (home == null) {
        missing(table);
      } else if (isWritable(home)) {
        present(table, home);
      }
    }
    return List.copyOf(findings);
  }

  private void missing(PublishableTable table) throws SQLException {
    QualifiedName name = replicated.sinkConfig.router().target(table.root());
    List<ColumnDefinition> columns = replicated.columns(source, table);
    boolean mayCreate =
        Sql.anyTrue(
            target,
            "SELECT coalesce((SELECT has_schema_privilege(oid, 'CREATE') FROM pg_namespace WHERE nspname = ?), has_database_privilege(current_database(), 'CREATE'))",
            name.schema());
    String obstacle =
        !evolves
            ? "schema.evolution is none"
            : !mayCreate
                ? "the role may not create it"
                : columns.stream().anyMatch(ColumnDefinition::generated)
                    ? "it has generated columns"
                    : null;
    String dump = " Copy the schema with pg_dump --schema-only";
    if (obstacle == null) {
      findings.add(
          Finding.warning(
              "target",
              "The sink will create table "
                  + name
                  + " with its key alone: no defaults, sequences or other indexes."
                  + dump
                  + " to have them.",
              ""));
    } else {
      List<String> key = ReplicatedTables.key(source, table.name());
      findings.add(
          Finding.problem(
              "target",
              "There is no table "
                  + name
                  + ", and the sink cannot create it, since "
                  + obstacle
                  + "."
                  + dump
                  + ".",
              columns.stream().anyMatch(ColumnDefinition::generated)
                  ? ""
                  : "CREATE TABLE "
                      + name.sql()
                      + " ("
                      + columns.stream()
                          .map(column -> column.sql() + " " + column.exactSql())
                          .collect(joining(", "))
                      + (key.isEmpty() ? "" : ", PRIMARY KEY " + list(key))
                      + ")"));
    }
    for (ColumnDefinition column : columns) {
      type(column);
    }
  }

  private static String list(List<String> columns) {
    return columns.stream().map(QualifiedName::quote).collect(joining(", ", "(", ")"));
  }

  private boolean isWritable(QualifiedName home) throws SQLException {
    if (!Sql.anyTrue(target, "SELECT has_schema_privilege(?, 'USAGE')", home.schema())) {
      findings.add(
          Finding.problem(
              "target",
              "The role may not use schema " + home.schema() + ".",
              "GRANT USAGE ON SCHEMA "
                  + QualifiedName.quote(home.schema())
                  + " TO "
                  + Sql.role(target)));
      return false;
    }
    if (!Sql.anyTrue(
        target,
        "SELECT bool_and(has_table_privilege(?::text, p)) FROM unnest('{SELECT,INSERT,UPDATE,DELETE,TRUNCATE}'::text[]) p",
        home.sql())) {
      findings.add(
          Finding.problem(
              "target",
              "The role may not write table " + home + ".",
              "GRANT SELECT, INSERT, UPDATE, DELETE, TRUNCATE ON "
                  + home.sql()
                  + " TO "
                  + Sql.role(target)));
      return false;
    }
    if (Sql.anyTrue(target, "SELECT row_security_active(?::text)", home.sql())) {
      findings.add(
          Finding.problem(
              "target",
              "Table " + home + " has row security.",
              "ALTER ROLE " + Sql.role(target) + " BYPASSRLS"));
      return false;
    }
    return true;
  }

  private void present(PublishableTable table, QualifiedName home) throws SQLException {
    Map<String, ColumnDefinition> own = CatalogReader.columns(target, home);
    List<ColumnDefinition> columns = replicated.columns(source, table);
    // A partition's columns can only be changed at its root.
    QualifiedName owner =
        CatalogReader.exists(target, replicated.sinkConfig.router().target(table.root()))
            ? replicated.sinkConfig.router().target(table.root())
            : home;
    boolean sinkMends =
        evolves
            && Sql.anyTrue(
                target,
                "SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = to_regclass(?)",
                owner.sql());
    if (evolves && !sinkMends && !replicated.sinkConfig.latestWins()) {
      findings.add(
          Finding.problem(
              "target",
              "The role cannot alter table "
                  + owner
                  + ", so the sink would stop at its first schema change. Set schema.evolution=none and run such DDL yourself, or else:",
              "ALTER TABLE " + owner.sql() + " OWNER TO " + Sql.role(target)));
    }
    for (ColumnDefinition column : columns) {
      column(column, own.get(column.name()), owner, sinkMends);
    }
    for (String name :
        Sql.texts(
            target,
            "SELECT attname FROM pg_attribute WHERE attrelid = to_regclass(?) AND attnum > 0 AND attnotnull AND NOT atthasdef AND attidentity = ''",
            home.sql())) {
      if (columns.stream().noneMatch(column -> column.name().equals(name) && column.notNull())) {
        findings.add(
            new Finding(
                columns.stream().noneMatch(column -> column.name().equals(name)),
                "target",
                "Column "
                    + owner
                    + "."
                    + name
                    + " is NOT NULL, and the source may give it no value.",
                "ALTER TABLE "
                    + owner.sql()
                    + " ALTER "
                    + QualifiedName.quote(name)
                    + " DROP NOT NULL"));
      }
    }
    List<String> key = ReplicatedTables.key(source, table.name());
    if (!key.isEmpty()
        && !Sql.anyTrue(
            target,
            "SELECT true FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[0] WHERE indrelid = to_regclass(?) AND attname = ANY (?::name[])",
            home.sql(),
            key.toArray(String[]::new))) {
      findings.add(
          Finding.warning(
              "target",
              "Table "
                  + home
                  + " has no index on its key, so each batch of updates reads all of it.",
              "CREATE UNIQUE INDEX ON " + home.sql() + " " + list(key)));
    }
    if (!started
        && !replicated.sinkConfig.latestWins()
        && replicated.sinkConfig.existingRows() == SinkConfig.ExistingRows.FAIL
        && replicated.sourceConfig.loadsRows()
        && Sql.anyTrue(target, "SELECT EXISTS (SELECT FROM " + home.sql() + ")")) {
      findings.add(
          Finding.problem(
              "target",
              "Table "
                  + home
                  + " has rows. Set load.existing.rows to replace or merge, or empty it:",
              "DELETE FROM " + home.sql()));
    }
  }

  private void column(
      ColumnDefinition wanted,
      @Nullable ColumnDefinition own,
      QualifiedName table,
      boolean sinkMends)
      throws SQLException {
    String name = table + "." + wanted.name();
    String alter = "ALTER TABLE " + table.sql() + " ";
    if (own == null) {
      findings.add(
          new Finding(
              !sinkMends || wanted.generated(),
              "target",
              "Column "
                  + name
                  + " is missing."
                  + (wanted.generated()
                      ? " Generate it as on the source."
                      : sinkMends ? " The sink will add it." : ""),
              wanted.generated() ? "" : alter + "ADD " + wanted.sql() + " " + wanted.exactSql()));
    } else if (own.generated() && !wanted.generated()) {
      findings.add(
          Finding.problem(
              "target",
              "Column " + name + " is generated on the target only.",
              alter + "ALTER " + own.sql() + " DROP EXPRESSION"));
    } else if (!TypeCompatibility.holds(own.base(), wanted.base())) {
      boolean widens = sinkMends && TypeCompatibility.holds(wanted.base(), own.base());
      findings.add(
          new Finding(
              !widens,
              "target",
              "Column "
                  + name
                  + " is "
                  + own.exactSql()
                  + ", which does not hold every value of the source's "
                  + wanted.exactSql()
                  + "."
                  + (widens ? " The sink will widen it." : ""),
              alter
                  + "ALTER "
                  + own.sql()
                  + " TYPE "
                  + wanted.exactSql()
                  + " USING "
                  + own.sql()
                  + "::text::"
                  + wanted.exactSql()));
    }
    if (own == null || own.base().name().name().equals(wanted.base().name().name())) {
      type(wanted);
    }
  }

  private void type(ColumnDefinition column) throws SQLException {
    QualifiedName type = column.base().name();
    if (type.schema().equals("pg_catalog")) {
      return;
    }
    String labels =
        "SELECT quote_literal(enumlabel) FROM pg_enum JOIN pg_type t ON enumtypid IN (t.oid, t.typelem) WHERE t.oid = ?::regtype ORDER BY enumsortorder";
    List<String> wanted = Sql.texts(source, labels, type.sql());
    List<String> own =
        Sql.texts(
            target,
            "SELECT oid::regtype FROM pg_type WHERE typname = ? ORDER BY typnamespace::regnamespace::text = ? DESC",
            type.name(),
            type.schema());
    if (own.isEmpty()) {
      List<String> extension =
          Sql.texts(
              source,
              "SELECT quote_ident(extname) FROM pg_depend JOIN pg_extension e ON e.oid = refobjid JOIN pg_type t ON objid IN (t.oid, t.typelem)"
                  + " WHERE classid = 'pg_type'::regclass AND deptype = 'e' AND t.oid = ?::regtype",
              type.sql());
      String name = column.baseSql().replaceFirst("\\[]$", "");
      findings.add(
          Finding.problem(
              "target",
              "There is no type " + name + ".",
              !extension.isEmpty()
                  ? "CREATE EXTENSION " + extension.get(0)
                  : wanted.isEmpty()
                      ? ""
                      : "CREATE TYPE " + name + " AS ENUM (" + String.join(", ", wanted) + ")"));
      return;
    }
    List<String> present = Sql.texts(target, labels, own.get(0));
    String name = own.get(0).replaceFirst("\\[]$", "");
    wanted.stream()
        .filter(label -> !present.contains(label))
        .forEach(
            label ->
                findings.add(
                    Finding.problem(
                        "target",
                        "Type " + name + " lacks the label " + label + ".",
                        "ALTER TYPE " + name + " ADD VALUE " + label)));
  }
}
