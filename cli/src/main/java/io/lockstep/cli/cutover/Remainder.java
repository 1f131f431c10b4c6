package io.lockstep.cli.cutover;

import java.sql.SQLException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** One kind of thing that the application needs on the target, and that no stream carries. */
public interface Remainder {
  /** What a cutover will do about it, for {@code check}; or nothing if the source has none. */
  Optional<String> forecast() throws SQLException;

  /** What would keep it from being copied, each with its remedy. It changes nothing. */
  List<String> obstacles() throws SQLException;

  /** Does what can be done while the source is still written. */
  default void prepare() throws SQLException {}

  /** Does the rest once the source's writes have stopped, and names what it has copied. */
  List<String> finish() throws SQLException;

  /** Every kind, under its name in a result, in the order in which they are copied. */
  static Map<String, Remainder> all(Move move) {
    Map<String, Remainder> all = new LinkedHashMap<>();
    all.put("settings", new DatabaseSettings(move));
    all.put("large objects", new LargeObjects(move));
    all.put("unlogged tables", new UnloggedTables(move));
    all.put("materialized views", new MaterializedViews(move));
    return all;
  }
}
