package io.lockstep.cli.deploy;

import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.jdbc.SqlErrors;
import java.sql.SQLException;
import java.util.List;
import java.util.function.Predicate;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * The names of the streams that cutovers start: {@code app_back}, then {@code app_back2}, and so
 * on.
 */
public final class ReverseNames {
  private static final Pattern NAME = Pattern.compile("(.+)_back(\\d{0,6})");

  private ReverseNames() {}

  /** The name of the stream that the first cutover ended. */
  public static String base(String stream) {
    return NAME.matcher(stream).replaceFirst("$1");
  }

  /** How many cutovers have led to a stream. */
  public static int turns(String stream) {
    Matcher name = NAME.matcher(stream);
    return !name.matches() ? 0 : name.group(2).isEmpty() ? 1 : Integer.parseInt(name.group(2));
  }

  public static String next(String stream) {
    return base(stream) + "_back" + (turns(stream) == 0 ? "" : turns(stream) + 1);
  }

  /**
   * The reverse streams from one database to another. If only the first answers, its slots name
   * them.
   */
  public static List<String> between(ConnectionInfo from, ConnectionInfo to) {
    List<String> slots = List.of();
    try {
      slots =
          from.query(
              "SELECT slot_name FROM pg_replication_slots WHERE database = current_database() AND slot_name ~ '^lockstep_.*_back[0-9]*$'");
      Predicate<String> hasSlot = slots::contains;
      return slots.isEmpty()
          ? List.of()
          : to.query("SELECT name FROM lockstep.streams").stream()
              .filter(name -> hasSlot.test(ConnectorSpec.slotOf(name)))
              .toList();
    } catch (SQLException e) {
      return SqlErrors.state(e).startsWith("08")
          ? slots.stream().map(slot -> slot.replaceFirst("lockstep_", "")).toList()
          : List.of();
    }
  }
}
