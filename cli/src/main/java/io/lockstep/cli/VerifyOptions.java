package io.lockstep.cli;

import static java.util.Objects.requireNonNullElse;
import static java.util.stream.Collectors.joining;

import io.lockstep.cli.stream.ReplicatedTables;
import io.lockstep.cli.verify.OpenTransactionWaiter;
import io.lockstep.cli.verify.TableDiff;
import io.lockstep.cli.verify.Verification;
import io.lockstep.protocol.QualifiedName;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;

/** The options of a comparison, and its result in words and as data. */
final class VerifyOptions {
  @CommandLine.Option(
      names = "--jobs",
      description = "How many connections read each side. Default: ${DEFAULT-VALUE}.")
  int jobs = 4;

  @CommandLine.Option(
      names = "--max-keys",
      description = "How many differing keys to print for a table. Default: ${DEFAULT-VALUE}.")
  int mostKeys = 100;

  @CommandLine.Option(
      names = "--wait",
      paramLabel = "SECONDS",
      description =
          "For how long to wait for open transactions on the source's server to end. Default: ${DEFAULT-VALUE}.")
  int waitSeconds = 300;

  private List<TableDiff> tables = List.of();

  /** Takes the two snapshots, with {@code stream} held unless it is null. */
  Verification snapshots(
      DatabaseOptions databases,
      ReplicatedTables replicated,
      @Nullable String stream,
      Terminal terminal)
      throws SQLException, InterruptedException {
    if (jobs < 1 || mostKeys < 1 || waitSeconds < 1) {
      throw new IllegalStateException("Give --jobs, --max-keys and --wait a number from 1 up.");
    }
    OpenTransactionWaiter writers =
        new OpenTransactionWaiter(
            databases.source(),
            Duration.ofSeconds(waitSeconds),
            writer -> terminal.live("waiting for " + writer + " to end"));
    return Verification.take(
        databases.source(), databases.target(), replicated, stream, jobs, writers);
  }

  /** Compares, and says whether every table is equal. */
  boolean compare(Verification verification, Predicate<QualifiedName> wanted, Terminal terminal)
      throws SQLException, InterruptedException {
    tables =
        verification.compare(
            wanted,
            mostKeys,
            (table, share) -> terminal.live("comparing " + terminal.bar(share) + "  " + table));
    return tables.stream().allMatch(TableDiff::isEqual);
  }

  List<String> lines() {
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
    lines.add(
        differing.isEmpty()
            ? "The target equals the source."
            : "The target differs from the source. To repair it, run lockstep reload " + differing);
    return lines;
  }

  List<?> data() {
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
