package io.lockstep.cli.cutover;

import static java.util.Objects.requireNonNull;

import io.lockstep.cli.terminal.CommandException;
import io.lockstep.postgres.jdbc.Sql;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;

/**
 * Makes the target's large objects the source's, with their OIDs, owners, privileges and comments.
 * It copies them all beforehand, and while writes stand still only those that differ.
 */
final class LargeObjects implements Remainder {
  private static final int PAGE = 500;
  private static final int PIECE_BYTES = 4 << 20;

  /** Each object's owner, privileges and comment as the statements that would set them. */
  private static final String OBJECTS =
      """
      SELECT m.oid, ARRAY(
        SELECT format('ALTER LARGE OBJECT %%s OWNER TO %%I', m.oid, rolname) FROM pg_roles WHERE oid = lomowner AND rolname = ANY (?::name[])
        UNION ALL (SELECT format('GRANT %%s ON LARGE OBJECT %%s TO %%s%%s', privilege_type, m.oid, coalesce(quote_ident(rolname), 'PUBLIC'), CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END)
          FROM aclexplode(lomacl) LEFT JOIN pg_roles r ON r.oid = grantee WHERE grantee <> lomowner AND (grantee = 0 OR rolname = ANY (?::name[])) ORDER BY 1)
        UNION ALL SELECT format('COMMENT ON LARGE OBJECT %%s IS %%L', m.oid, obj_description(m.oid, 'pg_largeobject'))) AS properties, %s
      FROM pg_largeobject_metadata m WHERE m.oid > ?::oid AND m.oid <= ?::oid ORDER BY m.oid LIMIT ?""";

  private static final String HASH =
      """
      WITH RECURSIVE pieces(object, next, hash) AS (
        SELECT unnest(?::oid[]), 0::int8, ''
        UNION ALL SELECT object, CASE WHEN length(bytes) = %1$s THEN next + %1$s END, md5(hash || md5(bytes))
        FROM pieces, LATERAL (SELECT lo_get(object, next, %1$s) AS bytes OFFSET 0) piece WHERE next IS NOT NULL)
      SELECT object, hash FROM pieces WHERE next IS NULL"""
          .formatted(PIECE_BYTES);

  private static final long LAST_OID = 0xFFFFFFFFL;

  /** {@code mayDiffer} is false if its bytes are known to be as they were copied. */
  private record LargeObject(List<String> properties, boolean mayDiffer) {}

  private final Move move;
  private final List<String> copied = new ArrayList<>();

  /** No transaction before this one has written since the first pass. Empty if that is unknown. */
  private String horizon = "";

  LargeObjects(Move move) {
    this.move = move;
  }

  @Override
  public Optional<String> forecast() throws SQLException {
    long count = Sql.number(move.source(), "SELECT count(*) FROM pg_largeobject_metadata");
    return count == 0 ? Optional.empty() : Optional.of("copies " + count + " large objects");
  }

  @Override
  public List<String> obstacles() throws SQLException {
    List<String> obstacles = new ArrayList<>();
    if (forecast().isPresent() && move.sharesTarget()) {
      obstacles.add(
          "The source has large objects, whose OIDs could be in use in a target that other streams or a schema.map share. Copy them yourself.");
    }
    Sql.texts(
            move.source(),
            """
            SELECT DISTINCT format('The source''s role cannot read the large objects of %1$s. Run there: GRANT %1$s TO %2$I;', lomowner::regrole, current_user)
            FROM pg_largeobject_metadata WHERE NOT pg_has_role(lomowner, 'USAGE') AND NOT EXISTS (
              SELECT FROM aclexplode(lomacl) WHERE privilege_type = 'SELECT' AND CASE grantee WHEN 0 THEN true ELSE pg_has_role(grantee, 'USAGE') END)""")
        .forEach(obstacles::add);
    obstacles.addAll(
        Sql.texts(
            move.target(),
            """
            SELECT format('The target''s role cannot give large objects to their owner %1$I. Run there: GRANT %1$I TO %2$I;', rolname, current_user)
            FROM pg_roles WHERE rolname = ANY (?::name[]) AND NOT pg_has_role(oid, 'USAGE')""",
            (Object)
                Sql.texts(
                        move.source(),
                        "SELECT DISTINCT pg_get_userbyid(lomowner) FROM pg_largeobject_metadata")
                    .toArray(String[]::new)));
    return obstacles;
  }

  @Override
  public void prepare() throws SQLException {
    String began =
        Sql.text(
            move.source(),
            "SELECT CASE WHEN has_table_privilege('pg_largeobject', 'SELECT') THEN pg_snapshot_xmin(pg_current_snapshot())::xid::text ELSE '' END");
    copyAll();
    horizon = began;
  }

  @Override
  public List<String> finish() throws SQLException {
    copyAll();
    return copied.stream().distinct().toList();
  }

  private void copyAll() throws SQLException {
    if (move.sharesTarget()) {
      return;
    }
    Set<String> shared = new HashSet<>(Sql.texts(move.source(), "SELECT rolname FROM pg_roles"));
    shared.retainAll(Sql.texts(move.target(), "SELECT rolname FROM pg_roles"));
    String[] roles = shared.toArray(String[]::new);
    String mayDiffer =
        horizon.isEmpty()
            ? "true"
            : "EXISTS (SELECT FROM pg_largeobject p WHERE loid = m.oid AND age(p.xmin) <= age('"
                + horizon
                + "'::xid))";
    // One snapshot, so that an object which is written meanwhile is read whole.
    Sql.execute(move.source(), "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
    try {
      for (long after = 0; after < LAST_OID; ) {
        Map<Long, LargeObject> wanted =
            read(move.source(), mayDiffer, roles, after, LAST_OID, PAGE);
        long last = wanted.size() < PAGE ? LAST_OID : Collections.max(wanted.keySet());
        Map<Long, LargeObject> present =
            read(move.target(), "true", roles, after, last, Integer.MAX_VALUE);
        move.onTarget(() -> copy(wanted, present));
        after = last;
      }
    } finally {
      Sql.execute(move.source(), "ROLLBACK");
    }
  }

  private static Map<Long, LargeObject> read(
      Connection database, String mayDiffer, String[] roles, long after, long last, int most)
      throws SQLException {
    return Sql.map(
        database,
        OBJECTS.formatted(mayDiffer),
        row -> row.getLong(1),
        row -> new LargeObject(Sql.list(row, "properties"), row.getBoolean(3)),
        roles,
        roles,
        after,
        last,
        most);
  }

  private void copy(Map<Long, LargeObject> wanted, Map<Long, LargeObject> present)
      throws SQLException {
    long[] doubtful =
        wanted.keySet().stream()
            .filter(oid -> present.containsKey(oid) && requireNonNull(wanted.get(oid)).mayDiffer())
            .mapToLong(oid -> oid)
            .toArray();
    Map<Long, String> hashes = hashes(move.source(), doubtful);
    Map<Long, String> targets = hashes(move.target(), doubtful);
    Set<Long> ours = ours(present.keySet());
    for (Map.Entry<Long, LargeObject> each : wanted.entrySet()) {
      long oid = each.getKey();
      LargeObject old = present.get(oid);
      boolean sameBytes = old != null && Objects.equals(hashes.get(oid), targets.get(oid));
      if (old != null && !sameBytes && !ours.contains(oid)) {
        throw new CommandException(
            "The target has a large object %1$s of its own, and the source has another with that OID. If the target's is not needed, run there: SELECT lo_unlink(%1$s);"
                .formatted(oid));
      } else if (old == null
          || !sameBytes
          || !each.getValue().properties().containsAll(old.properties())
          || !old.properties().containsAll(each.getValue().properties())) {
        write(oid, each.getValue(), old != null);
      }
    }
    Sql.run(
        move.target(),
        "SELECT lo_unlink(unnest(?::oid[]))",
        (Object)
            ours.stream().filter(oid -> !wanted.containsKey(oid)).mapToLong(oid -> oid).toArray());
    Sql.run(
        move.target(),
        "INSERT INTO lockstep.large_objects SELECT ?, unnest(?::oid[]) ON CONFLICT DO NOTHING",
        move.stream(),
        wanted.keySet().stream().mapToLong(oid -> oid).toArray());
  }

  private static Map<Long, String> hashes(Connection database, long[] oids) throws SQLException {
    return Sql.map(database, HASH, row -> row.getLong(1), row -> row.getString(2), (Object) oids);
  }

  /** Those of the target's objects that came from the source. */
  private Set<Long> ours(Set<Long> present) throws SQLException {
    return move.goesBack()
        ? present
        : Set.copyOf(
            Sql.query(
                move.target(),
                "SELECT object FROM lockstep.large_objects WHERE name = ? AND object = ANY (?::oid[])",
                row -> row.getLong(1),
                move.stream(),
                present.stream().mapToLong(oid -> oid).toArray()));
  }

  private void write(long oid, LargeObject object, boolean replaces) throws SQLException {
    Sql.execute(
        move.target(),
        (replaces ? "SELECT lo_unlink(" + oid + "); " : "") + "SELECT lo_create(" + oid + ")");
    byte[] piece = new byte[0];
    for (long at = 0; at == 0 || piece.length == PIECE_BYTES; at += PIECE_BYTES) {
      piece =
          Sql.query(
                  move.source(),
                  "SELECT lo_get(?::oid, ?, ?)",
                  row -> row.getBytes(1),
                  oid,
                  at,
                  PIECE_BYTES)
              .get(0);
      Sql.run(move.target(), "SELECT lo_put(?::oid, ?, ?)", oid, at, piece);
    }
    Sql.execute(move.target(), String.join("; ", object.properties()));
    copied.add(Long.toString(oid));
  }
}
