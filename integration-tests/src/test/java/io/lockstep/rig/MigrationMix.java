package io.lockstep.rig;

import io.lockstep.postgres.jdbc.ConnectionInfo;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;

/** Makes random migrations and writes on a database. Every table keeps the columns id, k and v. */
public final class MigrationMix {
  private static final String COLUMNS = "id int NOT NULL, k int NOT NULL, v int";
  private static final String TABLES =
      "SELECT relname FROM pg_class c WHERE relnamespace = 'public'::regnamespace AND ";
  private static final String PLAIN =
      "relkind = 'r' AND relname <> 'base' AND NOT EXISTS (SELECT FROM pg_inherits WHERE c.oid IN (inhrelid, inhparent))";

  private final ConnectionInfo source;
  private final SplittableRandom random;
  private final List<String> history = new ArrayList<>();

  /** Makes every name, id and partition bound a new one. */
  private int counter = 10;

  public MigrationMix(ConnectionInfo source, SplittableRandom random) throws SQLException {
    this.source = source;
    this.random = random;
    run(
        "CREATE TABLE a (%1$s, PRIMARY KEY (id)); CREATE TABLE b (%1$s, PRIMARY KEY (id)); CREATE TABLE keyless (%1$s); CREATE TABLE base (%1$s, PRIMARY KEY (id))",
        COLUMNS);
    run("%s", partitioned("p", true) + partitioned("q", true) + partitioned("r", false));
    write();
  }

  private String partitioned(String name, boolean keyed) {
    return "CREATE TABLE %s (%s%s) PARTITION BY LIST (k); %s%s"
        .formatted(
            name, COLUMNS, keyed ? ", PRIMARY KEY (id, k)" : "", partition(name), partition(name));
  }

  private String partition(String parent) {
    return "CREATE TABLE t%1$d PARTITION OF %2$s FOR VALUES IN (%1$d); "
        .formatted(++counter, parent);
  }

  private String any(String condition) throws SQLException {
    List<String> tables = source.query(TABLES + condition + " ORDER BY relname");
    return tables.isEmpty() ? null : tables.get(random.nextInt(tables.size()));
  }

  public void migrate() throws SQLException {
    String plain = any(PLAIN);
    String other = any(PLAIN + " AND relname <> '" + plain + "'");
    String root = any("relkind = 'p'");
    String otherRoot = any("relkind = 'p' AND relname <> '" + root + "'");
    // Every root keeps a partition, since a table with none is not replicated.
    String leaf =
        any(
            "relkind = 'r' AND relispartition AND (SELECT count(*) FROM pg_inherits WHERE inhparent = pg_partition_root(c.oid)) > 1");
    String parent =
        leaf == null
            ? null
            : source.query("SELECT pg_partition_root(?::text::regclass)", leaf).get(0);
    String unlisted =
        any(
            "relkind = 'r' AND relispartition AND EXISTS (SELECT FROM pg_index WHERE indrelid = pg_partition_root(c.oid)) AND c.oid NOT IN (SELECT prrelid FROM pg_publication_rel)");
    String child = any("NOT relispartition AND c.oid IN (SELECT inhrelid FROM pg_inherits)");
    String either = random.nextBoolean() ? plain : root;
    String fresh = "n" + ++counter;
    final String swap =
        "ALTER TABLE %1$s RENAME TO swapping; ALTER TABLE %2$s RENAME TO %1$s; ALTER TABLE swapping RENAME TO %2$s";
    switch (random.nextInt(22)) {
      case 0 -> run("ALTER TABLE %s RENAME TO %s", either, fresh);
      case 1 -> run(swap, plain, other);
      case 2 -> run(swap, root, otherRoot);
      case 3 -> run(swap, plain, root);
      case 4 ->
          run(
              "CREATE TABLE %2$s AS SELECT id, k, v + 1 AS v FROM %1$s; DROP TABLE %1$s; ALTER TABLE %2$s RENAME TO %1$s",
              plain, fresh);
      case 5 -> run("ALTER TABLE %s ADD %s int DEFAULT %d", either, fresh, counter);
      case 6 -> run("ALTER TABLE %s DROP v, ADD v int DEFAULT 5", either);
      case 7 -> run("ALTER TABLE %s ALTER v TYPE bigint USING v * 2", either);
      case 8 ->
          run(
              "ALTER TABLE %1$s RENAME v TO w; UPDATE %1$s SET w = w + 1; ALTER TABLE %1$s RENAME w TO v",
              either);
      case 9 -> run("%s", partition(root));
      case 10 -> run("DROP TABLE %s", leaf);
      case 11 -> run("ALTER TABLE %s DETACH PARTITION %s", parent, leaf);
      case 12 ->
          run(
              "ALTER TABLE %1$s DETACH PARTITION %2$s; UPDATE %2$s SET k = %3$d; ALTER TABLE %1$s ATTACH PARTITION %2$s FOR VALUES IN (%3$d)",
              parent, leaf, counter);
      case 13 ->
          run(
              "ALTER TABLE %1$s SET UNLOGGED; UPDATE %1$s SET v = -v; ALTER TABLE %1$s SET LOGGED",
              unlisted);
      case 14 ->
          run(
              "ALTER PUBLICATION lockstep SET (publish = 'insert'); DELETE FROM %s WHERE id %% 2 = 0; ALTER PUBLICATION lockstep SET (publish = 'insert, update, delete, truncate')",
              either);
      case 15 -> run("TRUNCATE %s", random.nextBoolean() ? either : leaf);
      case 16 -> run("VACUUM FULL %s", either);
      case 17 ->
          run("CREATE TABLE %s (PRIMARY KEY (id)) INHERITS (%s)", fresh, any("relname = 'base'"));
      case 18 -> {
        if (random.nextBoolean()) {
          run("DROP TABLE %s", child);
        } else {
          run("ALTER TABLE %s NO INHERIT base", child);
        }
      }
      case 19 -> run("DROP TABLE %s; %s", root, partitioned(root, random.nextBoolean()));
      case 20 ->
          run(
              "ALTER TABLE %s RENAME TO %s; %sCREATE TABLE %2$sb (%s)",
              plain, fresh, partitioned(plain, true), COLUMNS);

      default -> run("ALTER TABLE %s RENAME TO %s", leaf, fresh);
    }
  }

  /** Inserts into every table that holds rows, and updates and deletes in it. */
  public void write() throws SQLException {
    StringBuilder sql = new StringBuilder();
    for (String table : source.query(TABLES + "relkind = 'r' ORDER BY relname")) {
      String k =
          source
              .query(
                  "SELECT coalesce(substring(pg_get_expr(relpartbound, 0) FROM '\\d+'), '0') FROM pg_class WHERE oid = ?::text::regclass",
                  table)
              .get(0);
      counter += 2;
      sql.append(
          "INSERT INTO %1$s (id, k, v) VALUES (%2$d, %4$s, 1), (%3$d, %4$s, 2); UPDATE %1$s SET v = v + 1 WHERE id %% 3 = %5$d; DELETE FROM %1$s WHERE id %% 11 = %5$d; "
              .formatted(table, counter - 1, counter, k, random.nextInt(3)));
    }
    source.execute(sql.toString());
  }

  /** Runs a migration, unless a table that it needs is not there. */
  @SuppressWarnings("AnnotateFormatMethod") // Error Prone's annotations are not a dependency.
  private void run(String format, Object... arguments) throws SQLException {
    if (!Arrays.asList(arguments).contains(null)) {
      history.add(format.formatted(arguments));
      source.execute(format.formatted(arguments));
    }
  }

  public void note(String event) {
    history.add("-- " + event);
  }

  public String history() {
    return String.join("\n", history);
  }
}
