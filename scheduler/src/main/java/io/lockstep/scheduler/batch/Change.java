package io.lockstep.scheduler.batch;

import io.lockstep.protocol.CommitUnit;
import java.util.ArrayList;
import java.util.List;

/** One thing that happened to a table, decoded. */
public sealed interface Change permits RowChange, TableChange, SchemaChange, ReloadChange {
  CommitUnit unit();

  KeyedTable table();

  /** What happened. {@code lockstep.conflicts} shows its name. */
  Enum<?> kind();

  /** Casts changes that are all of one type. */
  static <T extends Change> List<T> cast(List<? extends Change> changes, Class<T> type) {
    List<T> cast = new ArrayList<>(changes.size());
    changes.forEach(change -> cast.add(type.cast(change)));
    return cast;
  }
}
