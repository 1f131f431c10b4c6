package io.lockstep.postgres.state;

import static java.util.Objects.requireNonNullElse;
import static java.util.stream.Collectors.toSet;

import io.lockstep.postgres.definition.Definitions;
import io.lockstep.postgres.definition.ObjectName;
import io.lockstep.postgres.definition.SchemaEvent;
import io.lockstep.postgres.definition.SchemaObject;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.protocol.QualifiedName;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The source's objects that a stream keeps on the target, in {@code lockstep.objects}. */
public record ObjectStore(Connection connection, String stream) {
  /** The stream of entries that were adopted before any stream began. The first one takes them. */
  public static final String NEXT_STREAM = "";

  /**
   * One object of the source, as of the last schema event that had it.
   *
   * @param object its name, which is the same on the target
   * @param top the address of the object that it is a part of, or its own
   * @param digest as from {@link SchemaObject#printedDigest}
   * @param detail an enum's labels by OID, or an extension's version
   * @param leftOut why the target does not get it, if it does not
   */
  public record Entry(
      String object,
      @Nullable String address,
      String top,
      long digest,
      @Nullable String detail,
      @Nullable String leftOut) {
    public static Entry of(SchemaObject object, Definitions all, @Nullable String leftOut) {
      return new Entry(
          object.name(),
          object.address(),
          topOf(object, all),
          object.printedDigest(),
          object.has("version") ? object.get("version") : object.find("label_oids"),
          leftOut);
    }

    public static String topOf(SchemaObject object, Definitions all) {
      return requireNonNullElse(all.top(object).address(), SchemaEvent.DEFAULT_PRIVILEGES);
    }

    public Entry at(String otherAddress) {
      return new Entry(object, address == null ? null : otherAddress, top, 0, null, leftOut);
    }
  }

  private List<Entry> select(String condition, Object... parameters) throws SQLException {
    return Sql.query(
        connection,
        "SELECT object, address, top, digest, detail, left_out FROM lockstep.objects WHERE name = ? AND "
            + condition,
        row ->
            new Entry(
                row.getString(1),
                row.getString(2),
                row.getString(3),
                row.getLong(4),
                row.getString(5),
                row.getString(6)),
        Stream.concat(Stream.of(stream), Arrays.stream(parameters)).toArray());
  }

  public List<Entry> all() throws SQLException {
    return select("true");
  }

  /** Whether the stream's first schema has been begun here, or the database was adopted. */
  public boolean isInUse() throws SQLException {
    return SchemaMigrator.has(connection, "objects")
        && Sql.anyTrue(
            connection,
            "SELECT true FROM lockstep.objects WHERE name IN (?, ?) LIMIT 1",
            stream,
            NEXT_STREAM);
  }

  /**
   * Makes the source's objects that the target has the only entries, and returns how many they are.
   */
  public int adopt(Definitions source, Definitions target) throws SQLException {
    Definitions wanted = source.withoutOwn();
    List<Entry> entries =
        wanted.all().stream()
            .filter(object -> target.has(object.name()))
            .map(object -> Entry.of(object, wanted, null))
            .toList();
    SchemaMigrator.install(connection);
    Sql.execute(connection, "BEGIN; DELETE FROM lockstep.objects");
    replace(List.of(), entries);
    Sql.execute(connection, "COMMIT");
    return entries.size();
  }

  /** Takes the entries that were adopted before this stream began. */
  public void takeAdopted() throws SQLException {
    Sql.run(connection, "UPDATE lockstep.objects SET name = ? WHERE name = ?", stream, NEXT_STREAM);
  }

  public List<Entry> leftOut() throws SQLException {
    return SchemaMigrator.has(connection, "objects") ? select("left_out IS NOT NULL") : List.of();
  }

  /** The names of a table's columns that are left out, and an empty name if the whole table is. */
  public List<String> leftOutOf(QualifiedName table) throws SQLException {
    return Sql.query(
        connection,
        """
        SELECT part.object FROM lockstep.objects whole, LATERAL (SELECT object FROM lockstep.objects WHERE top = whole.top AND name = whole.name AND left_out IS NOT NULL OFFSET 0) part
        WHERE whole.name = ? AND whole.object = format('table %I.%I', ?::text, ?::text) AND part.object ~ '^(table |column (?!of sequence ))'""",
        row ->
            row.getString(1).startsWith("table ")
                ? ""
                : ObjectName.in(row.getString(1)).orElseThrow().unquoted().name(),
        stream,
        table.schema(),
        table.name());
  }

  /** The objects with these addresses or names, with everything that has the same top. */
  public List<Entry> around(Collection<String> addressesOrNames) throws SQLException {
    Object keys = addressesOrNames.toArray(String[]::new);
    return select(
        """
        top = ANY (ARRAY(
          SELECT top FROM lockstep.objects WHERE address = ANY (?::text[])
          UNION SELECT top FROM unnest(?::text[]) wanted, LATERAL (SELECT top FROM lockstep.objects WHERE object = wanted OFFSET 0) named
          UNION SELECT unnest(?::text[])))""",
        keys,
        keys,
        keys);
  }

  /**
   * Puts new entries in the place of stored ones, which must be all that have their tops. It writes
   * only the tops that differ.
   */
  public void replace(List<Entry> stored, List<Entry> wanted) throws SQLException {
    Set<Entry> before = new HashSet<>(stored);
    Set<Entry> after = new HashSet<>(wanted);
    Set<String> tops =
        Stream.concat(
                stored.stream().filter(entry -> !after.contains(entry)),
                wanted.stream().filter(entry -> !before.contains(entry)))
            .map(Entry::top)
            .collect(toSet());
    List<Entry> entries = wanted.stream().filter(entry -> tops.contains(entry.top())).toList();
    Sql.run(
        connection,
        """
        DELETE FROM lockstep.objects WHERE name = ? AND top = ANY (?::text[]);
        INSERT INTO lockstep.objects SELECT ?, * FROM unnest(?::text[], ?::text[], ?::text[], ?::int8[], ?::text[], ?::text[])""",
        stream,
        tops.toArray(String[]::new),
        stream,
        entries.stream().map(Entry::object).toArray(String[]::new),
        entries.stream().map(Entry::address).toArray(String[]::new),
        entries.stream().map(Entry::top).toArray(String[]::new),
        entries.stream().mapToLong(Entry::digest).toArray(),
        entries.stream().map(Entry::detail).toArray(String[]::new),
        entries.stream().map(Entry::leftOut).toArray(String[]::new));
  }

  /**
   * Why the stream cannot have this database to itself, which {@code schema.evolution=full} needs.
   */
  public Optional<String> obstacle() throws SQLException {
    List<String> others =
        SchemaMigrator.has(connection, "streams")
            ? Sql.texts(
                connection,
                "SELECT name FROM lockstep.streams WHERE name <> ? AND fenced_at IS NULL",
                stream)
            : List.of();
    if (!others.isEmpty()) {
      return Optional.of(
          "the streams "
              + others
              + " write to the target too (if they have ended, delete their rows from lockstep.streams)");
    }
    return isInUse()
        ? Optional.empty()
        : anyTable(connection)
            .map(
                table ->
                    "the target is not empty: it has table "
                        + table
                        + ", and lockstep adopt has not handed it over");
  }

  /** A table of the database that is neither Lockstep's nor an extension's. */
  public static Optional<String> anyTable(Connection connection) throws SQLException {
    return Sql.first(
        connection,
        """
        SELECT c.oid::regclass FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        WHERE relkind IN ('r', 'p') AND relpersistence <> 't' AND c.oid >= 16384 AND nspname <> 'lockstep'
          AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = c.tableoid AND objid = c.oid AND deptype = 'e') ORDER BY c.oid LIMIT 1""",
        row -> row.getString(1));
  }
}
