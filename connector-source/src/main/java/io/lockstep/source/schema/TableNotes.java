package io.lockstep.source.schema;

import io.lockstep.source.publish.Publisher;
import io.lockstep.source.publish.SlotNotes;
import io.lockstep.source.wal.MessageKind;
import io.lockstep.source.wal.WalMessage;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Records, as logical messages in the WAL, the new partitions and reloaded table schemas that an
 * epoch has sent. A later epoch starts from an offset that may be older than what a sink has
 * applied. If such a table has been dropped or changed back meanwhile, nothing else would show that
 * the sink has it wrong.
 */
public final class TableNotes {
  private static final Logger LOG = LoggerFactory.getLogger(TableNotes.class);

  private record Note(CapturedTable known, boolean reloaded, String description) {}

  private final CapturedTables captured;
  private final Publisher publisher;
  private final SlotNotes notes;
  private final String run;
  private final List<Note> met = new ArrayList<>();

  public TableNotes(CapturedTables captured, Publisher publisher, SlotNotes notes, long epoch) {
    this.captured = captured;
    this.publisher = publisher;
    this.notes = notes;
    this.run = Long.toString(epoch);
  }

  /** Writes a table's note to the WAL. Call it before the unit with the table's schema ends. */
  void write(CapturedTable known, boolean reloaded, String description) throws SQLException {
    notes.writeForStream(
        MessageKind.TABLE,
        String.join(" ", run, Boolean.toString(reloaded), known.write(), description));
  }

  public void accept(WalMessage.Emitted note) {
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

  /** Call between units. Acts on the notes of earlier epochs, and says whether there were any. */
  public boolean follow(long reached) {
    boolean any = !met.isEmpty();
    for (Note note : met) {
      if (captured.mergeNote(note.known(), note.reloaded())) {
        // Resend the table schema: a reload will refer to it, and it may not have reached Kafka.
        publisher.message(reached, note.description());
      }
    }
    met.clear();
    return any;
  }
}
