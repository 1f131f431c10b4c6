package io.lockstep.cli.verify;

import io.lockstep.postgres.definition.Difference;
import io.lockstep.postgres.definition.Plan;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;

/**
 * How the target's definitions differ, in words and as data. The notes say what was not compared.
 */
public record DefinitionReport(Plan plan, List<String> notes, List<String> missingRoles) {
  /** For a comparison of rows alone. */
  public static final DefinitionReport NONE =
      new DefinitionReport(new Plan(List.of(), List.of()), List.of(), List.of());

  public boolean isEqual() {
    return plan.differences().isEmpty();
  }

  public List<String> lines() {
    List<String> lines = new ArrayList<>(notes);
    if (!isEqual()) {
      lines.add("These definitions differ on the target:");
    }
    for (Difference difference : plan.differences()) {
      lines.add(
          String.format(
              Locale.ROOT,
              "    %-9s %s%s",
              kind(difference),
              difference.object(),
              difference.manual() ? " (mend this by hand)" : ""));
    }
    if (!plan.statements().isEmpty()) {
      lines.add("To mend them, run this on the target, one statement at a time, as psql does:");
      lines.add("");
      plan.statements().forEach(statement -> lines.add(statement + ";"));
      lines.add("");
    }
    return lines;
  }

  public Map<String, ?> data() {
    return new TreeMap<>(
        Map.of(
            "equal",
            isEqual(),
            "notes",
            notes,
            "sql",
            plan.statements(),
            "differences",
            plan.differences().stream()
                .map(
                    difference ->
                        new TreeMap<>(
                            Map.of(
                                "kind",
                                kind(difference),
                                "object",
                                difference.object(),
                                "manual",
                                difference.manual())))
                .toList()));
  }

  private static String kind(Difference difference) {
    return difference.kind().name().toLowerCase(Locale.ROOT);
  }
}
