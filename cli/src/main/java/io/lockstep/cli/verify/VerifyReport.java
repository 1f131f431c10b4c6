package io.lockstep.cli.verify;

import static java.util.Objects.requireNonNullElse;
import static java.util.stream.Collectors.joining;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;

/** The result of a comparison, in words and as data. */
public record VerifyReport(List<TableDiff> tables, DefinitionReport definitions) {

  public boolean rowsAreEqual() {
    return tables.stream().allMatch(TableDiff::isEqual);
  }

  public boolean isEqual() {
    return rowsAreEqual() && definitions.isEqual();
  }

  public List<String> lines() {
    List<String> lines = new ArrayList<>();
    for (TableDiff table : tables) {
      lines.add(
          String.format(
              Locale.ROOT,
              "%-32s %,12d rows  %s",
              table.table(),
              table.sourceRows(),
              table.isEqual()
                  ? "equal"
                  : "DIFFERENT" + (table.problem() == null ? "" : ": " + table.problem())));
      table
          .keys()
          .forEach(
              row -> lines.add(String.format(Locale.ROOT, "    %-9s %s", row.kind(), row.key())));
      if (table.more()) {
        lines.add("    and more");
      }
    }
    String differing =
        tables.stream()
            .filter(table -> !table.isEqual())
            .map(
                table ->
                    table.table().matches("[\\w.]+")
                        ? table.table()
                        : "'" + table.table().replace("'", "'\\''") + "'")
            .collect(joining(" "));
    lines.addAll(definitions.lines());
    if (!differing.isEmpty()) {
      lines.add(
          "The target differs from the source. To repair it, run lockstep reload " + differing);
    } else {
      lines.add(
          definitions.isEqual()
              ? "The target equals the source."
              : "The rows are equal, but the definitions differ.");
    }
    return lines;
  }

  public List<?> data() {
    return tables.stream()
        .map(
            table ->
                new TreeMap<>(
                    Map.of(
                        "table",
                        table.table(),
                        "equal",
                        table.isEqual(),
                        "source_rows",
                        table.sourceRows(),
                        "target_rows",
                        table.targetRows(),
                        "problem",
                        requireNonNullElse(table.problem(), ""),
                        "more",
                        table.more(),
                        "keys",
                        table.keys().stream()
                            .map(row -> new TreeMap<>(Map.of("kind", row.kind(), "key", row.key())))
                            .toList())))
        .toList();
  }
}
