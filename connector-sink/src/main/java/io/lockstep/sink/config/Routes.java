package io.lockstep.sink.config;

import io.lockstep.protocol.Name;
import io.lockstep.protocol.Shape;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Which of the source's tables and columns are applied, and under which names. */
public record Routes(
    Map<String, String> schemas,
    Map<Name, Name> tables,
    List<Pattern> included,
    List<Pattern> excluded,
    List<Pattern> excludedColumns) {

  public Name target(Name source) {
    return tables.getOrDefault(source, inMappedSchema(source));
  }

  public Name inMappedSchema(Name source) {
    return new Name(schemas.getOrDefault(source.schema(), source.schema()), source.name());
  }

  /** A partition goes by its own name and by those of its ancestors. */
  public boolean applies(Shape shape) {
    return applies(line(shape));
  }

  /** The same, given a table's name and then its ancestors'. */
  public boolean applies(List<Name> line) {
    return (included.isEmpty() || matches(included, line, "")) && !matches(excluded, line, "");
  }

  public boolean applies(Shape shape, String column) {
    return excludedColumns.isEmpty() || !matches(excludedColumns, line(shape), "." + column);
  }

  private static List<Name> line(Shape shape) {
    return Stream.concat(Stream.of(shape.table()), shape.ancestors().stream()).toList();
  }

  private static boolean matches(List<Pattern> patterns, List<Name> line, String suffix) {
    return line.stream()
        .map(name -> name.schema() + "." + name.name() + suffix)
        .anyMatch(name -> patterns.stream().anyMatch(pattern -> pattern.matcher(name).matches()));
  }
}
