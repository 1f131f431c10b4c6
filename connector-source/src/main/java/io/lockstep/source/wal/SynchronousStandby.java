package io.lockstep.source.wal;

import io.lockstep.postgres.jdbc.Sql;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.regex.Pattern;

/** What {@code synchronous_standby_names} makes of this connector's WAL sender. */
public enum SynchronousStandby {
  NO,
  /** A wildcard would make commits wait for it, once it reports a flush position. */
  WILDCARD,
  /** The operator wants commits to wait for it. */
  NAMED;

  private static final Pattern NAME = Pattern.compile("\"((?:[^\"]|\"\")*+)\"|[^\\s,()\"]+");

  public static SynchronousStandby read(Connection connection) throws SQLException {
    return Sql.query(
            connection,
            "SELECT current_setting('synchronous_standby_names'), current_setting('application_name')",
            row -> of(row.getString(1), row.getString(2)))
        .get(0);
  }

  static SynchronousStandby of(String setting, String applicationName) {
    List<String> names =
        NAME.matcher(setting)
            .results()
            .map(name -> name.group(1) == null ? name.group() : name.group(1).replace("\"\"", "\""))
            .toList();
    return names.stream().anyMatch(applicationName::equalsIgnoreCase)
        ? NAMED
        : names.contains("*") ? WILDCARD : NO;
  }
}
