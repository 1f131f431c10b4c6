package io.lockstep.sink.multimaster;

import static java.util.stream.Collectors.toSet;

import io.lockstep.protocol.TableSchema;
import io.lockstep.scheduler.batch.Change;
import io.lockstep.scheduler.multimaster.AdditiveColumns;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.schema.TableMapping;
import io.lockstep.sink.target.CannotApplyException;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;

/** Refuses what could end differently on two nodes. */
final class ConvergenceValidator {

  private ConvergenceValidator() {}

  /** Checks a change's table, and returns its additive columns. */
  static AdditiveColumns check(Change change, TableMapping mapping, SinkConfig config) {
    TableSchema schema = change.table().schema();
    if (schema.primaryKey().isEmpty() || schema.deferrableKey()) {
      throw refusal(
          change, "it has no primary key, or a deferrable one. Give it a plain one on every node");
    }
    if (schema.identity() != TableSchema.Identity.FULL) {
      throw refusal(
          change,
          "its changes lack the old row. On every node, run ALTER TABLE %s REPLICA IDENTITY FULL, and leave update.columns at all"
              .formatted(schema.table().sql()));
    }
    TableMapping.Key key = mapping.lookup();
    if (key == null
        || !key.unique()
        || !key.columns().stream()
            .map(TableMapping.MappedColumn::index)
            .collect(toSet())
            .equals(Set.copyOf(schema.primaryKey()))) {
      throw refusal(
          change, "it has another primary key on this node. Give it the same on every node");
    }
    Set<String> additive = new TreeSet<>();
    schema.nameAndAncestors().stream()
        .forEach(name -> additive.addAll(config.additive().getOrDefault(name, Set.of())));
    List<Integer> columns = new ArrayList<>();
    for (TableMapping.MappedColumn mapped : mapping.written()) {
      if (additive.remove(mapped.column().name())) {
        if (!mapped.column().addsExactly()
            || !mapped.column().base().equals(schema.columns().get(mapped.index()).base())
            || schema.primaryKey().contains(mapped.index())) {
          throw refusal(
              change,
              "its additive column %s is %s. That must be an integer or numeric outside the key, and of the same type on every node. Change it, or additive.columns"
                  .formatted(mapped.column().sql(), mapped.column().exactSql()));
        }
        columns.add(mapped.index());
      }
    }
    if (!additive.isEmpty()) {
      throw refusal(
          change,
          "additive.columns names %s, which are not among its replicated columns. Spell them as the catalog does"
              .formatted(additive));
    }
    return new AdditiveColumns(schema, columns);
  }

  static CannotApplyException refusal(Change change, String causeAndRemedy) {
    return new CannotApplyException(
        change,
        "latest-wins cannot make it converge: %s, and restart the task. To leave the table out, use table.exclude.list.%s"
            .formatted(causeAndRemedy, CannotApplyException.skipHint(change.unit())));
  }
}
