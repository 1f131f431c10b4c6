package io.lockstep.cli.cutover;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.protocol.QualifiedName;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/** What ALTER DATABASE and ALTER ROLE ... IN DATABASE have set. */
record DatabaseSettings(Move move) implements Remainder {
  /** Leaves out the two settings that a cutover and the connectors' roles have for themselves. */
  private static final String ALL =
      """
      SELECT CASE setrole WHEN 0 THEN '' ELSE setrole::regrole::text END, split_part(setting, '=', 1), substr(setting, strpos(setting, '=') + 1)
      FROM pg_db_role_setting JOIN pg_database d ON d.oid = setdatabase AND datname = current_database(), unnest(setconfig) setting
      WHERE setting !~ '^session_replication_role=' AND (setrole <> 0 OR setting !~ '^default_transaction_read_only=') ORDER BY 1, 2""";

  /** {@code role} is SQL, or empty for the whole database. */
  private record Setting(String role, String name) {
    @Override
    public String toString() {
      return role.isEmpty() ? name : name + " of role " + role;
    }
  }

  private static Map<Setting, String> read(Connection database) throws SQLException {
    return Sql.map(
        database,
        ALL,
        row -> new Setting(row.getString(1), row.getString(2)),
        row -> row.getString(3));
  }

  /** The statements that mend each setting. Only a way back resets those that the source lacks. */
  private Map<Setting, String> plan() throws SQLException {
    Map<Setting, String> plan = new LinkedHashMap<>();
    if (move.sharesTarget()) {
      return plan;
    }
    Map<Setting, String> present = read(move.target());
    for (Map.Entry<Setting, String> wanted : read(move.source()).entrySet()) {
      Setting setting = wanted.getKey();
      if (!wanted.getValue().equals(present.remove(setting))
          && (setting.role().isEmpty()
              || Sql.anyTrue(move.target(), "SELECT to_regrole(?) IS NOT NULL", setting.role()))) {
        // FROM CURRENT keeps the quoting of a list, such as search_path.
        plan.put(
            setting,
            "SELECT pg_catalog.set_config(%s, %s, true); %s FROM CURRENT"
                .formatted(
                    Sql.literal(setting.name()),
                    Sql.literal(wanted.getValue()),
                    alter(setting, "SET")));
      }
    }
    for (Setting extra : move.goesBack() ? present.keySet() : Set.<Setting>of()) {
      plan.put(extra, alter(extra, "RESET"));
    }
    return plan;
  }

  private String alter(Setting setting, String verb) throws SQLException {
    return "ALTER %sDATABASE %s %s %s"
        .formatted(
            setting.role().isEmpty() ? "" : "ROLE " + setting.role() + " IN ",
            QualifiedName.quote(Sql.text(move.target(), "SELECT current_database()")),
            verb,
            QualifiedName.quote(setting.name()));
  }

  @Override
  public Optional<String> forecast() throws SQLException {
    Set<Setting> settings = plan().keySet();
    return settings.isEmpty()
        ? Optional.empty()
        : Optional.of("copies the database's settings " + settings);
  }

  /** Tries each statement, since the server alone knows who may set what. */
  @Override
  public List<String> obstacles() throws SQLException {
    List<String> obstacles = new ArrayList<>();
    for (Map.Entry<Setting, String> step : plan().entrySet()) {
      try {
        Sql.execute(move.target(), "BEGIN; " + step.getValue());
      } catch (SQLException e) {
        obstacles.add(
            "The setting %s cannot be copied: %s. As a role that may, run on the target: BEGIN; %s; COMMIT;"
                .formatted(step.getKey(), SqlErrors.describe(e), step.getValue()));
      } finally {
        Sql.execute(move.target(), "ROLLBACK");
      }
    }
    return obstacles;
  }

  @Override
  public List<String> finish() throws SQLException {
    Map<Setting, String> plan = plan();
    for (String sql : plan.values()) {
      move.onTarget(() -> Sql.execute(move.target(), sql));
    }
    return plan.keySet().stream().map(Setting::toString).toList();
  }
}
