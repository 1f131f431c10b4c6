package io.lockstep.rig;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import io.lockstep.postgres.definition.DefinitionReader;
import io.lockstep.postgres.definition.Definitions;
import io.lockstep.postgres.definition.Planner;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.jdbc.Sessions;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * Compares two databases' definitions, apart from Lockstep's own and the trigger states that a sink
 * leaves out. The planner is the judge, and with {@code -Dpg_dump=PROGRAM} that program too.
 * Maven's PostgreSQL has none.
 */
public final class SchemaComparison implements AutoCloseable {
  /** The order of columns. As after pg_dump, a table that inherits some has those first. */
  private static final String COLUMNS =
      "SELECT attrelid::regclass || ': ' || string_agg(attname, ' ' ORDER BY attnum) FROM pg_attribute JOIN pg_class c ON c.oid = attrelid WHERE attnum > 0 AND NOT attisdropped AND relkind IN ('r', 'p', 'c')"
          + " AND c.oid >= 16384 AND relpersistence <> 't' AND relnamespace::regnamespace::text <> 'lockstep'"
          + " AND (relispartition OR NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND NOT attislocal)) GROUP BY attrelid";

  private final ConnectionInfo source;
  private final ConnectionInfo target;

  /** Kept open, since planning the queries costs many times more than running them. */
  private final Map<ConnectionInfo, Connection> sessions = new HashMap<>();

  SchemaComparison(ConnectionInfo source, ConnectionInfo target) {
    this.source = source;
    this.target = target;
  }

  public static List<String> differences(ConnectionInfo source, ConnectionInfo target)
      throws Exception {
    try (SchemaComparison once = new SchemaComparison(source, target)) {
      return once.differences();
    }
  }

  List<String> differences() throws Exception {
    List<String> differences;
    try {
      differences =
          Planner.plan(read(source), read(target), Set.of()).differences().stream()
              .map(Object::toString)
              .toList();
    } catch (SQLException | NullPointerException e) {
      close();
      return List.of("DDL was running: " + e);
    }
    if (differences.isEmpty()) {
      differences = onlyInOne(source.query(COLUMNS), target.query(COLUMNS));
    }
    return differences.isEmpty() && System.getProperty("pg_dump") != null
        ? onlyInOne(comparableDump(source, target), comparableDump(target, source))
        : differences;
  }

  private Definitions read(ConnectionInfo database) throws SQLException {
    if (!sessions.containsKey(database)) {
      sessions.put(database, database.open());
    }
    Definitions all = DefinitionReader.read(sessions.get(database));
    return all.withoutOwn()
        .without(Set.copyOf(all.names(object -> object.has("fires_on_replica"))));
  }

  @Override
  public void close() {
    sessions.values().forEach(Sessions::abort);
    sessions.clear();
  }

  private static List<String> onlyInOne(List<String> source, List<String> target) {
    return Stream.concat(
            source.stream()
                .filter(Predicate.not(Set.copyOf(target)::contains))
                .map(line -> "only on the source: " + line),
            target.stream()
                .filter(Predicate.not(Set.copyOf(source)::contains))
                .map(line -> "only on the target: " + line))
        .toList();
  }

  /**
   * Servers print a view's query themselves, and each version in its own way, so across versions
   * only its name counts. An inherited NOT NULL constraint keeps a name that an older source does
   * not have.
   */
  private static List<String> comparableDump(ConnectionInfo database, ConnectionInfo other)
      throws Exception {
    String major = "SELECT current_setting('server_version_num')::int / 10000";
    boolean same = database.query(major).equals(other.query(major));
    return dump(database).stream()
        .map(
            paragraph ->
                same
                    ? paragraph
                    : paragraph
                        .replaceAll(" CONSTRAINT \\S+ NOT NULL", " NOT NULL")
                        .replaceFirst(
                            "(?s)^(CREATE (OR REPLACE |MATERIALIZED )?VIEW .*? AS)\n.*", "$1"))
        .toList();
  }

  /** The paragraphs of a database's dump. */
  public static List<String> dump(ConnectionInfo database) throws Exception {
    Process dump =
        new ProcessBuilder(
                requireNonNull(System.getProperty("pg_dump"), "Pass -Dpg_dump=PROGRAM"),
                "--schema-only",
                "--encoding=UTF8",
                "--no-publications",
                "--exclude-schema=lockstep",
                Command.url(database))
            .redirectErrorStream(true)
            .start();
    String text = new String(dump.getInputStream().readAllBytes(), UTF_8);
    dump.waitFor();
    return Arrays.stream(
            text.replaceAll("(?m)^(--.*|\\\\(un)?restrict .*|.*pg_attver.*)\n", "")
                .split("\n\n+", -1))
        .map(String::strip)
        .filter(
            paragraph ->
                !paragraph.isEmpty()
                    && !paragraph.matches(
                        "(?s).* (EVENT TRIGGER lockstep_|ENABLE (ALWAYS|REPLICA) ).*"))
        .toList();
  }
}
