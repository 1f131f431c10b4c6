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
          "its changes lack the old row. On every node, run ALTER TABLE "
              + schema.table().sql()
              + " REPLICA IDENTITY FULL, and leave update.columns at all");
    }
    TableMapping.Key key = mapping.lookup();
    if (key == null
        || !key.unique()
        || !key.slots().stream()
            .map(TableMapping.Slot::index)
            .collect(toSet())
            .equals(Set.copyOf(schema.primaryKey()))) {
      throw refusal(
          change, "it has another primary key on this node. Give it the same on every node");
    }
    Set<String> additive = new TreeSet<>();
    schema.line().stream()
        .forEach(name -> additive.addAll(config.additive().getOrDefault(name, Set.of())));
    List<Integer> columns = new ArrayList<>();
    for (TableMapping.Slot slot : mapping.written()) {
      if (additive.remove(slot.column().name())) {
        if (!slot.column().addsExactly()
            || !slot.column().base().equals(schema.columns().get(slot.index()).base())
            || schema.primaryKey().contains(slot.index())) {
          throw refusal(
              change,
              "its additive column "
                  + slot.column().sql()
                  + " is "
                  + slot.column().exactSql()
                  + ". That must be an integer or numeric outside the key, and of the same type on every node. Change it, or additive.columns");
        }
        columns.add(slot.index());
      }
    }
    if (!additive.isEmpty()) {
      throw refusal(
          change,
          "additive.columns names "
              + additive
              + ", which are not among its replicated columns. Spell them as the catalog does");
    }
    return new AdditiveColumns(schema, columns);
  }

  static CannotApplyException refusal(Change change, String causeAndRemedy) {
    return new CannotApplyException(
        change,
        "latest-wins cannot make it converge: "
            + causeAndRemedy
            + ", and restart the task. To leave the table out, use table.exclude.list."
            + CannotApplyException.skipHint(change.unit()));
  }
}
