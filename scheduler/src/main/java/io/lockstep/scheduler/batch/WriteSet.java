package io.lockstep.scheduler.batch;

import io.lockstep.protocol.QualifiedName;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The rows that one batch touches, by table. Most inserts are never asked about, so their keys are
 * only worked out on demand.
 */
final class WriteSet {
  private static final KeySet NONE = new KeySet(0);

  /** One table's rows. */
  static final class Part {
    /** The conflict keys, old and new, of the updates and deletes. */
    final KeySet changed = new KeySet(0);

    final List<RowChange> inserts = new ArrayList<>();
    private @Nullable KeySet inserted;

    /** Call it only once every insert has been added. */
    KeySet inserted() {
      if (inserted == null) {
        KeySet keys = inserts.isEmpty() ? NONE : new KeySet(inserts.size());
        inserts.forEach(insert -> keys.add(insert.table().conflictKey(insert.newRow())));
        inserted = keys;
      }
      return inserted;
    }
  }

  private final Map<QualifiedName, Part> parts = new HashMap<>();

  Part of(KeyedTable table) {
    return parts.computeIfAbsent(table.name(), unused -> new Part());
  }

  @Nullable Part find(KeyedTable table) {
    return parts.get(table.name());
  }
}
