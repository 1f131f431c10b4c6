package io.lockstep.sink.mesh;

import static java.util.stream.Collectors.toSet;

import io.lockstep.protocol.Shape;
import io.lockstep.scheduler.Change;
import io.lockstep.scheduler.merge.Amounts;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.table.Binding;
import io.lockstep.sink.table.Refusal;
import io.lockstep.sink.table.TargetColumn;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Stream;

/** Refuses what could end differently on two nodes. */
public final class Convergence {
  private static final Set<String> EXACT = Set.of("int2", "int4", "int8", "numeric");

  private Convergence() {}

  public static boolean addsExactly(TargetColumn column) {
    return EXACT.contains(column.base().name().name());
  }

  /** Checks a change's table, and returns its additive columns. */
  static Amounts check(Change change, Binding binding, SinkConfig config) {
    Shape shape = change.table().shape();
    if (shape.primaryKey().isEmpty() || shape.deferrableKey()) {
      throw refusal(
          change, "it has no primary key, or a deferrable one. Give it a plain one on every node");
    }
    if (shape.identity() != Shape.Identity.FULL) {
      throw refusal(
          change,
          "its changes lack the old row. On every node, run ALTER TABLE "
              + shape.table().sql()
              + " REPLICA IDENTITY FULL, and leave update.columns at all");
    }
    Binding.Key key = binding.lookup();
    if (key == null
        || !key.unique()
        || !key.slots().stream()
            .map(Binding.Slot::index)
            .collect(toSet())
            .equals(Set.copyOf(shape.primaryKey()))) {
      throw refusal(
          change, "it has another primary key on this node. Give it the same on every node");
    }
    Set<String> additive = new TreeSet<>();
    Stream.concat(Stream.of(shape.table()), shape.ancestors().stream())
        .forEach(name -> additive.addAll(config.additive().getOrDefault(name, Set.of())));
    List<Integer> columns = new ArrayList<>();
    for (Binding.Slot slot : binding.written()) {
      if (additive.remove(slot.column().name())) {
        if (!addsExactly(slot.column())
            || !slot.column().base().equals(shape.columns().get(slot.index()).base())
            || shape.primaryKey().contains(slot.index())) {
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
    return new Amounts(shape, columns);
  }

  static Refusal refusal(Change change, String causeAndRemedy) {
    return new Refusal(
        change,
        "latest-wins cannot make it converge: "
            + causeAndRemedy
            + ", and restart the task. To leave the table out, use table.exclude.list."
            + Refusal.skipHint(change.unit()));
  }
}
