package io.lockstep.scheduler.batch;

import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.TableSchema;
import java.util.Map;

/**
 * A step of a staged reload, or a change to the tables that the sink has suspended. It is a
 * barrier, and is applied even if its transaction is skipped.
 *
 * @param reload the reload that ends, or 0
 * @param schemas the tables that it concerns, by schema id
 */
public record ReloadChange(
    CommitUnit unit, Kind kind, KeyedTable table, long reload, Map<Long, TableSchema> schemas)
    implements Change {
  /** What happens. */
  public enum Kind {
    /** The reload is all staged, and its tables' changes are staged from here on. */
    END,
    /** What is still staged of that reload is applied, and its tables follow the stream again. */
    FINISH,
    /** Whatever is staged is deleted. */
    DISCARD,
    SUSPEND,
    RESUME
  }
}
