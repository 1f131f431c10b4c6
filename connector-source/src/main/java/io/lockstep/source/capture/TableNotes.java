package io.lockstep.source.capture;

import io.lockstep.source.postgres.WalMessage;
import io.lockstep.source.publish.TableFormat;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Notes in the WAL of the tables that a run has told the sinks of. A later run starts from an
 * offset that may be older than what a sink has applied. If such a table has been dropped or
 * changed back meanwhile, nothing else would show that the sink has it wrong.
 */
final class TableNotes {
  private static final Logger LOG = LoggerFactory.getLogger(TableNotes.class);
  static final String PREFIX = "lockstep.table";

  private record Note(CapturedTable member, boolean reloaded, String description) {}

  private final Feed feed;
  private final SlotNotes notes;
  private final String run;
  private final List<Note> met = new ArrayList<>();

  TableNotes(Feed feed, SlotNotes notes, long run) {
    this.feed = feed;
    this.notes = notes;
    this.run = Long.toString(run);
  }

  /** Call before the unit that describes the table ends. */
  void write(CapturedTable member, TableFormat format) throws SQLException {
    notes.writeForStream(
        PREFIX,
        String.join(
            " ", run, Boolean.toString(member.reloading), member.write(), format.description()));
  }

  void accept(WalMessage.Emitted note) {
    notes
        .readForStream(note)
        .map(text -> text.split(" ", 4))
        .filter(parts -> parts.length == 4 && !parts[0].equals(run))
        .ifPresent(
            parts -> {
              try {
                met.add(
                    new Note(
                        CapturedTable.read(parts[2]), Boolean.parseBoolean(parts[1]), parts[3]));
              } catch (RuntimeException e) {
                LOG.warn("Ignoring a damaged note of a table", e);
              }
            });
  }

  /** Call between units. Acts on the notes of earlier runs, and says whether there were any. */
  boolean follow(long reached) {
    boolean any = !met.isEmpty();
    for (Note note : met) {
      if (feed.captured().recall(note.member(), note.reloaded())) {
        // A reload will refer to it, and the earlier run's copy may not have reached Kafka.
        feed.publisher().message(reached, note.description());
      }
    }
    met.clear();
    return any;
  }
}
