package io.lockstep.sink.config;

import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.TableSchema;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;

/** Which of the source's tables and columns are applied, and under which names. */
public record TableRouter(
    Map<String, String> schemas,
    Map<QualifiedName, QualifiedName> tables,
    List<Pattern> included,
    List<Pattern> excluded,
    List<Pattern> excludedColumns) {

  public QualifiedName target(QualifiedName source) {
    return tables.getOrDefault(source, inMappedSchema(source));
  }

  public QualifiedName inMappedSchema(QualifiedName source) {
    return new QualifiedName(schemas.getOrDefault(source.schema(), source.schema()), source.name());
  }

  /** Whether the filters take a table. A partition also matches by its ancestors' names. */
  public boolean applies(TableSchema schema) {
    return applies(schema.nameAndAncestors());
  }

  /** The same, given a table's name and then its ancestors'. */
  public boolean applies(List<QualifiedName> line) {
    return (included.isEmpty() || matches(included, line, "")) && !matches(excluded, line, "");
  }

  public boolean applies(TableSchema schema, String column) {
    return excludedColumns.isEmpty() || applies(schema.nameAndAncestors(), column);
  }

  public boolean applies(List<QualifiedName> line, String column) {
    return !matches(excludedColumns, line, "." + column);
  }

  private static boolean matches(List<Pattern> patterns, List<QualifiedName> line, String suffix) {
    return line.stream()
        .map(name -> name.schema() + "." + name.name() + suffix)
        .anyMatch(name -> patterns.stream().anyMatch(pattern -> pattern.matcher(name).matches()));
  }
}
