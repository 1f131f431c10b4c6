package io.lockstep.sink.schema;

import static java.util.Objects.requireNonNull;

import io.lockstep.postgres.catalog.ColumnDefinition;
import io.lockstep.postgres.catalog.TableDefinition;
import io.lockstep.protocol.Column;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.Row;
import io.lockstep.protocol.StreamPosition;
import io.lockstep.protocol.TableSchema;
import io.lockstep.scheduler.batch.Change;
import io.lockstep.scheduler.batch.KeyedTable;
import io.lockstep.scheduler.batch.TableChange;
import io.lockstep.sink.target.CannotApplyException;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** How the rows of one schema go into one table of the target. Immutable. */
public final class TableMapping {
  /** A column of the target, and where its value is in a row. */
  public record MappedColumn(int index, ColumnDefinition column, boolean identifying) {}

  /** Columns that an index can find rows by, each with its equality operator. */
  public record Key(List<MappedColumn> columns, List<String> operators, boolean unique) {
    /** Whether the index can find this row. */
    public boolean covers(Row row) {
      for (MappedColumn mapped : columns) {
        if (!row.has(mapped.index()) || row.isNull(mapped.index())) {
          return false;
        }
      }
      return true;
    }
  }

  /** The relkind of a table that the target does not have. */
  private static final char ABSENT = ' ';

  private final TableDefinition target;
  private final boolean overwrites;
  private final List<MappedColumn> written;
  private final List<MappedColumn> identity;
  private final List<Key> uniqueKeys;
  private final @Nullable Key lookup;

  /** Maps the columns that {@code applied} takes by name, which the target must have. */
  public TableMapping(
      Change change, TableDefinition target, Predicate<String> applied, boolean overwrites) {
    this.target = target;
    this.overwrites = overwrites;
    TableSchema schema = change.table().schema();
    Map<String, MappedColumn> mappedColumns = new LinkedHashMap<>();
    for (int i = 0; i < schema.columns().size(); i++) {
      Column column = schema.columns().get(i);
      if (applied.test(column.name())) {
        mappedColumns.put(
            column.name(),
            new MappedColumn(
                i, requireNonNull(target.columns().get(column.name())), column.identifying()));
      } else if (column.identifying()
          && schema.identity() == TableSchema.Identity.KEY
          && !discards()) {
        throw new CannotApplyException(
            change,
            "column.exclude.list leaves out %s, which identifies the rows. Take it off that list, and restart the task."
                .formatted(QualifiedName.quote(column.name())));
      }
    }
    written =
        mappedColumns.values().stream().filter(mapped -> !mapped.column().generated()).toList();
    identity = mappedColumns.values().stream().filter(MappedColumn::identifying).toList();
    uniqueKeys = keys(List.copyOf(mappedColumns.values())).filter(Key::unique).toList();
    lookup =
        keys(identity)
            .max(
                Comparator.comparing(Key::unique)
                    .thenComparingInt(key -> key.unique() ? 0 : key.columns().size()))
            .orElse(null);
  }

  /** The mapping of a table with no identity, of which the target has every column. */
  static TableMapping whole(KeyedTable table, TableDefinition target) {
    CommitUnit none =
        new CommitUnit(
            0, 0, CommitUnit.Kind.HEARTBEAT, StreamPosition.ZERO, StreamPosition.ZERO, 0, 0);
    return new TableMapping(
        new TableChange(none, TableChange.Kind.DESCRIBE, table), target, column -> true, false);
  }

  /** The mapping of a table that is left out of the target. */
  public static TableMapping discarding(Change change) {
    return new TableMapping(
        change,
        new TableDefinition(
            change.table().name(),
            ABSENT,
            false,
            false,
            List.of(),
            Map.of(),
            List.of(),
            false,
            false,
            false),
        column -> false,
        false);
  }

  /** Whether the table is left out of the target, and its rows with it. */
  public boolean discards() {
    return target.kind() == ABSENT;
  }

  /** For each index, the leading columns that are among these mapped columns. */
  private Stream<Key> keys(List<MappedColumn> mappedColumns) {
    Map<String, MappedColumn> byName =
        mappedColumns.stream()
            .collect(Collectors.toMap(mapped -> mapped.column().name(), mapped -> mapped));
    return target.indexes().stream()
        .map(
            index -> {
              List<MappedColumn> leading =
                  index.columns().stream()
                      .takeWhile(byName::containsKey)
                      .map(name -> requireNonNull(byName.get(name)))
                      .toList();
              return new Key(
                  leading,
                  index.operators().subList(0, leading.size()),
                  index.unique() && leading.size() == index.columns().size());
            })
        .filter(key -> !key.columns().isEmpty());
  }

  public TableDefinition target() {
    return target;
  }

  /** Whether a load's rows overwrite those that have their keys. */
  public boolean overwritesOnLoad() {
    return overwrites && canMerge();
  }

  /** Whether an upsert can overwrite a row, which it cannot do to a GENERATED ALWAYS column. */
  public boolean canMerge() {
    return !uniqueKeys.isEmpty()
        && written.stream()
            .allMatch(
                mapped ->
                    !mapped.column().alwaysIdentity()
                        || uniqueKeys.get(0).columns().contains(mapped));
  }

  /** The columns that take the source's values. */
  public List<MappedColumn> written() {
    return written;
  }

  /** The columns that say which row a change means. */
  public List<MappedColumn> identity() {
    return identity;
  }

  /** The best index over the identifying columns, if there is one. */
  public @Nullable Key lookup() {
    return lookup;
  }

  public List<Key> uniqueKeys() {
    return uniqueKeys;
  }
}
