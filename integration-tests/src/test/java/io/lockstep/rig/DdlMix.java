package io.lockstep.rig;

import static java.util.stream.Collectors.joining;

import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlErrors;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.regex.Pattern;

/**
 * One session's random DDL and writes, on tables that it shares with others. Each transaction keeps
 * the table {@code ledger} equal to the number of rows in the tables whose names start with d, so a
 * reader can tell a state that the source never had.
 */
public final class DdlMix {
  /** What another session's DDL, or the data, makes a statement fail with. */
  private static final Pattern EXPECTED =
      Pattern.compile("42...|40P01|40001|23...|22...|2BP01|0A000|XX000");

  private static final String TABLES =
      "SELECT oid::regclass::text FROM pg_class WHERE relname ~ '^d' AND oid >= 16384 AND relpersistence <> 't' AND ";
  private static final String PLAIN = TABLES + "relkind = 'r' AND NOT relispartition";
  private static final String COLUMNS =
      "id bigint NOT NULL DEFAULT nextval('ids'), k int NOT NULL DEFAULT 0, v int";

  private final Connection connection;
  private final SplittableRandom random;
  private final String session;
  private final List<String> history;
  private int names;

  /**
   * {@code session} is unique among the mixes of the database, and starts with its ledger row's
   * digit.
   */
  public DdlMix(
      Connection connection, SplittableRandom random, String session, List<String> history) {
    this.connection = connection;
    this.random = random;
    this.session = session;
    this.history = history;
  }

  public static void prepare(ConnectionInfo source) throws SQLException {
    source.execute(
        """
        CREATE TABLE ledger (session int PRIMARY KEY, total bigint); INSERT INTO ledger VALUES (1, 0), (2, 0);
        CREATE SEQUENCE ids; CREATE SCHEMA other; CREATE TYPE mood AS ENUM ('calm');
        CREATE TABLE d1 (%1$s, PRIMARY KEY (id)); CREATE TABLE d2 (%1$s, PRIMARY KEY (id)); CREATE TABLE d3 (%1$s);
        CREATE TABLE dp (%1$s, PRIMARY KEY (id, k)) PARTITION BY LIST (k); CREATE TABLE dp0 PARTITION OF dp DEFAULT;
        CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (1);
        DO $$ BEGIN FOR i IN 1..8 LOOP EXECUTE format('CREATE TABLE idle%%s (id serial PRIMARY KEY, p int REFERENCES parent)', i); END LOOP; END $$"""
            .formatted(COLUMNS));
  }

  /** Whether a snapshot fits its ledger; or nothing, if DDL was in the way of taking one. */
  public static Optional<Boolean> isBalanced(Connection reader) throws SQLException {
    String leaves = TABLES + "relkind = 'r' ORDER BY 1";
    try {
      List<String> tables = Sql.texts(reader, leaves);
      if (tables.isEmpty()) {
        return Optional.empty();
      }
      // The locks come before the snapshot, since TRUNCATE and rewrites show an older one no rows.
      Sql.execute(
          reader,
          "BEGIN ISOLATION LEVEL REPEATABLE READ; LOCK ONLY "
              + String.join(", ONLY ", tables)
              + " IN ACCESS SHARE MODE NOWAIT");
      return Sql.texts(reader, leaves).equals(tables)
              && !Sql.anyTrue(reader, "SELECT loading FROM lockstep.progress")
          ? Optional.of(
              Sql.anyTrue(
                  reader,
                  tables.stream()
                      .map(table -> "(SELECT count(*) FROM ONLY " + table + ")")
                      .collect(joining(" + ", "SELECT sum(total) = ", " FROM ledger"))))
          : Optional.empty();
    } catch (SQLException e) {
      if (!SqlErrors.state(e).matches("42P01|55P03|40P01|3F000|XX000")) {
        throw e;
      }
      return Optional.empty();
    } finally {
      Sql.execute(reader, "ROLLBACK");
    }
  }

  private String any(String query) throws SQLException {
    List<String> found = Sql.texts(connection, query + " ORDER BY 1");
    return found.isEmpty() ? "nothing" : found.get(random.nextInt(found.size()));
  }

  private String ledger(String change) {
    return "; UPDATE ledger SET total = total " + change + " WHERE session = " + session.charAt(0);
  }

  private String write(String table) {
    return "INSERT INTO %1$s (v) VALUES (1), (2)%2$s; UPDATE %1$s SET v = v + 1 WHERE id %% 3 = %3$s"
        .formatted(table, ledger("+ 2"), random.nextInt(3));
  }

  private String emptying(String table) {
    return "LOCK " + table + ledger("- (SELECT count(*) FROM " + table + ")") + "; ";
  }

  /**
   * Runs one migration with writes, in a transaction, a DO block or a savepoint, and then a write
   * alone.
   */
  public void step() throws SQLException {
    String plain = any(PLAIN);
    String table = random.nextInt(4) == 0 ? any(TABLES + "relkind = 'p'") : plain;
    String ddl = migration(table, plain);
    String sql = random.nextBoolean() ? write(table) + "; " + ddl : ddl;
    run(
        switch (random.nextInt(8)) {
          case 0 -> "DO $do$ BEGIN " + sql + "; END $do$";
          case 1 -> "BEGIN; SAVEPOINT s; " + sql + "; ROLLBACK TO s; " + write(table) + "; COMMIT";
          case 2 ->
              "BEGIN ISOLATION LEVEL REPEATABLE READ; "
                  + (ddl.contains("count(*)") ? "LOCK " + plain + "; " + write(plain) : sql)
                  + "; COMMIT";
          case 3 -> "BEGIN; " + sql + "; SELECT pg_sleep(0.2); COMMIT";
          default -> "BEGIN; " + sql + "; COMMIT";
        });
    run(write(any(PLAIN)));
  }

  private String migration(String table, String plain) throws SQLException {
    String name = session + "_" + ++names;
    String fresh = "d" + name;
    String column =
        any(
            "SELECT attname FROM pg_attribute WHERE attname ~ '^c\\d' AND attrelid = to_regclass('"
                + table
                + "')");
    String leaf = any(TABLES + "relispartition AND relkind = 'r' AND relname <> 'dp0'");
    String alter = "ALTER TABLE " + table + " ";
    int key = random.nextInt(1, Integer.MAX_VALUE);
    return switch (random.nextInt(30)) {
      case 0 ->
          "CREATE TABLE %s (%s, PRIMARY KEY (id)); %s".formatted(fresh, COLUMNS, write(fresh));
      case 1 ->
          "CREATE TABLE %1$s (%2$s); %3$s; ALTER TABLE %1$s ADD PRIMARY KEY (id)"
              .formatted(fresh, COLUMNS, write(fresh));
      case 2 ->
          emptying(plain)
              + "DROP TABLE %s CASCADE; CREATE TABLE %s (%s)".formatted(plain, plain, COLUMNS);
      case 3 -> emptying(plain) + "TRUNCATE " + plain;
      case 4 ->
          "LOCK %1$s; CREATE TABLE %2$s AS SELECT id, k, v FROM %1$s; DROP TABLE %1$s CASCADE; ALTER TABLE %2$s ALTER id SET DEFAULT nextval('ids'), ALTER k SET DEFAULT 0"
              .formatted(plain, fresh);
      case 5 -> "ALTER TABLE %s RENAME TO %s".formatted(plain, fresh);
      case 6 ->
          "ALTER TABLE %1$s RENAME TO swapping; ALTER TABLE %2$s RENAME TO %1$s; ALTER TABLE swapping RENAME TO %2$s"
              .formatted(plain, any(PLAIN));
      case 7 ->
          "ALTER TABLE %s SET SCHEMA %s"
              .formatted(plain, plain.startsWith("other") ? "public" : "other");
      case 8 -> alter + "ADD c" + name + " int NOT NULL DEFAULT " + names + "; " + write(table);
      case 9 -> alter + "ADD c" + name + " float8 DEFAULT random()";
      case 10 -> alter + "ADD c" + name + " mood DEFAULT 'calm'";
      case 11 -> alter + "DROP " + column + " CASCADE";
      case 12 -> alter + "RENAME " + column + " TO c" + name + "; " + write(table);
      case 13 -> alter + "ALTER v TYPE bigint USING v * 2 % 1000; " + write(table);
      case 14 -> alter + "DROP v CASCADE, ADD v int DEFAULT 5";
      case 15 -> "CREATE INDEX i%s ON %s (v) WHERE v > 1".formatted(name, table);
      case 16 -> "CREATE UNIQUE INDEX i%s ON %s (id, k)".formatted(name, table);
      case 17 ->
          "DROP INDEX "
              + any(
                  "SELECT oid::regclass::text FROM pg_class WHERE relname ~ '^i\\d' AND relkind IN ('i', 'I') AND NOT relispartition");
      case 18 ->
          alter
              + "ADD CONSTRAINT n"
              + name
              + " CHECK (id > 0) NOT VALID; "
              + alter
              + "VALIDATE CONSTRAINT n"
              + name;
      case 19 -> alter + "ADD c" + name + " int DEFAULT 1 REFERENCES parent";
      case 20 -> "ALTER TYPE mood ADD VALUE 'm" + name + "'";
      case 21 ->
          alter
              + "ADD c"
              + name
              + " mood; UPDATE "
              + table
              + " SET c"
              + name
              + " = enum_last(NULL::mood)";
      case 22 ->
          "CREATE TABLE %s PARTITION OF dp FOR VALUES IN (%s); INSERT INTO dp (k) VALUES (%2$s)%s"
              .formatted(fresh, key, ledger("+ 1"));
      case 23 -> "ALTER TABLE dp DETACH PARTITION " + leaf;
      case 24 ->
          "CREATE TABLE %1$s (LIKE dp INCLUDING DEFAULTS INCLUDING CONSTRAINTS); INSERT INTO %1$s (k) VALUES (%2$s)%3$s; ALTER TABLE dp ATTACH PARTITION %1$s FOR VALUES IN (%2$s)"
              .formatted(fresh, key, ledger("+ 1"));
      case 25 -> "CREATE VIEW w%s AS SELECT id, k FROM %s".formatted(name, table);
      case 26 ->
          "CREATE OR REPLACE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.v := NEW.v + %s; RETURN NEW; END'; CREATE TRIGGER t%s BEFORE INSERT ON %s FOR EACH ROW EXECUTE FUNCTION touch()"
              .formatted(names, name, plain);
      case 27 -> "COMMENT ON TABLE %s IS '%s'".formatted(table, name);
      case 28 ->
          random.nextBoolean()
              ? "GRANT SELECT ON " + table + " TO PUBLIC"
              : "REVOKE ALL ON " + table + " FROM PUBLIC";
      default ->
          "ALTER TABLE %s DROP CONSTRAINT %s; %s"
              .formatted(
                  plain,
                  any(
                      "SELECT conname FROM pg_constraint WHERE contype IN ('p', 'c', 'f') AND conrelid = to_regclass('"
                          + plain
                          + "')"),
                  write(plain));
    };
  }

  private void run(String sql) throws SQLException {
    try {
      Sql.execute(connection, sql);
      history.add(sql);
    } catch (SQLException e) {
      if (!EXPECTED.matcher(SqlErrors.state(e)).matches()) {
        throw new SQLException(sql + ": " + e.getMessage(), e);
      }
      Sql.execute(connection, "ROLLBACK");
    }
  }
}
