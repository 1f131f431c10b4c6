package io.lockstep.rig;

import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.jdbc.Sql;
import java.io.IOException;
import java.io.StringReader;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.postgresql.PGConnection;

/**
 * Runs as much of psql's language as the cases use: statements, {@code \gexec}, COPY data and the
 * connection's variables.
 */
public final class Script {
  /** What a semicolon does not end a statement in, and then the two things that do. */
  private static final Pattern TOKEN =
      Pattern.compile(
          "--[^\\n]*+|/\\*.*?\\*/|\\b[eE]'(?:[^'\\\\]++|\\\\.|'')*+'|'[^']*+'|\"[^\"]*+\"|(?<![\\w$])(\\$\\w*\\$).*?\\1|(;)|(\\\\gexec)",
          Pattern.DOTALL);

  private static final Pattern COPY =
      Pattern.compile("(?is)(?:\\s++|--[^\\n]*+)*+COPY\\b.*\\bFROM stdin\\s*");

  private Script() {}

  public static void run(ConnectionInfo database, String given) throws SQLException, IOException {
    String script =
        given
                .replace(":'HOST'", "'127.0.0.1'")
                .replace(":'PORT'", "current_setting('port')")
                .replace(":'DBNAME'", "current_database()")
                .replace(":'USER'", "current_user")
                .replace(":'PASSWORD'", "'" + database.password() + "'")
            + "\n;";
    try (Connection connection = database.connect();
        Statement statement = connection.createStatement()) {
      statement.setEscapeProcessing(false);
      Matcher token = TOKEN.matcher(script);
      for (int start = 0, at = 0; token.find(at); ) {
        at = token.end();
        if (token.group(2) == null && token.group(3) == null) {
          continue;
        }
        String sql = script.substring(start, token.start());
        if (token.group(3) != null) {
          for (String generated : Sql.texts(connection, sql)) {
            statement.execute(generated);
          }
        } else if (COPY.matcher(sql).matches()) {
          int end = script.indexOf("\n\\.\n", at);
          connection
              .unwrap(PGConnection.class)
              .getCopyAPI()
              .copyIn(sql, new StringReader(script.substring(at + 1, end + 1)));
          at = end + 4;
        } else {
          statement.execute(sql);
        }
        start = at;
      }
    }
  }
}
