package io.lockstep.protocol.packed;

import static java.util.stream.Collectors.joining;

import java.util.List;
import java.util.stream.Stream;

/**
 * The body of a {@code STAGE} record. A staged reload is its pieces, numbered from 0 and sent among
 * the stream's transactions, and then its end. A body is a letter and the fields, with spaces
 * between.
 */
public sealed interface StageMessage {
  /** Names the reload. It is the time at which that began. */
  long reload();

  String write();

  /**
   * All or part of a text of {@link StagedRows}.
   *
   * @param copied whether the rows are the snapshot's. Otherwise they are changes of the unit.
   * @param last whether it is the text's last part
   */
  record Piece(long reload, long number, boolean copied, boolean last, String text)
      implements StageMessage {
    @Override
    public String write() {
      return (copied ? "R " : "C ") + reload + " " + number + (last ? " L " : " M ") + text;
    }
  }

  /**
   * Says that the pieces make the tables' rows as of this unit.
   *
   * @param tables their schema ids
   * @param suspended those whose changes the stream has left out so far
   */
  record End(long reload, long pieces, List<Long> tables, List<Long> suspended)
      implements StageMessage {
    @Override
    public String write() {
      return "E " + reload + " " + pieces + " " + writeIds(tables) + " " + writeIds(suspended);
    }
  }

  /**
   * Reads what {@link #write} returned.
   *
   * @throws IllegalArgumentException if it is anything else
   */
  static StageMessage read(String body) {
    String[] fields = body.split(" ", 5);
    if (fields.length != 5 || !fields[0].matches("[RCE]")) {
      throw new IllegalArgumentException("it is no part of a reload that this release knows");
    }
    long reload = Long.parseLong(fields[1]);
    long number = Long.parseLong(fields[2]);
    return fields[0].equals("E")
        ? new End(reload, number, readIds(fields[3]), readIds(fields[4]))
        : new Piece(reload, number, fields[0].equals("R"), fields[3].equals("L"), fields[4]);
  }

  private static String writeIds(List<Long> ids) {
    return ids.stream().map(String::valueOf).collect(joining(","));
  }

  private static List<Long> readIds(String text) {
    return text.isEmpty() ? List.of() : Stream.of(text.split(",", -1)).map(Long::valueOf).toList();
  }
}
