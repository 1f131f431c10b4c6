package io.lockstep.source.config;

import io.debezium.config.Configuration;
import io.debezium.connector.postgresql.PostgresConnectorConfig;
import io.debezium.relational.Column;
import io.debezium.relational.ValueConverter;
import io.debezium.relational.mapping.ColumnMapper;
import io.debezium.relational.mapping.ColumnMappers;
import io.debezium.relational.mapping.MaskStrings;
import io.debezium.relational.mapping.TruncateColumn;
import io.lockstep.protocol.ControlMessageCodec;
import io.lockstep.protocol.QualifiedName;
import java.sql.Types;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Debezium's column filters and masks. Each method takes all the names under which a table's rows
 * can be read, so that a rule for a parent covers its partitions and children.
 */
public final class ColumnRules {
  private static final String PROPAGATE = ".propagate.source.type";

  private final PostgresConnectorConfig debezium;
  private final ColumnMappers mappers;
  private final boolean includes;
  private final Map<String, String> rules = new TreeMap<>();

  ColumnRules(PostgresConnectorConfig debezium, Configuration settings) {
    this.debezium = debezium;
    // Debezium takes a column's first rule, so one that propagates its type would hide a hash.
    this.mappers =
        ColumnMappers.create(
            settings.keys().stream().anyMatch(key -> key.contains(PROPAGATE))
                ? new PostgresConnectorConfig(settings.filter(key -> !key.contains(PROPAGATE)))
                : debezium);
    this.includes = settings.hasKey("column.include.list");
    settings.keys().stream()
        .filter(key -> key.matches("column\\.(include|exclude|mask|truncate)\\..*"))
        .forEach(key -> rules.put(key, settings.getString(key)));
  }

  public boolean isEmpty() {
    return rules.isEmpty();
  }

  /** A hash of the column filters and masks, to detect a change in them. */
  public int digest() {
    return (int) ControlMessageCodec.digest(rules.toString());
  }

  public boolean captures(List<QualifiedName> names, String column) {
    Predicate<QualifiedName> passes =
        name -> debezium.getColumnFilter().matches(null, name.schema(), name.name(), column);
    return includes ? names.stream().anyMatch(passes) : names.stream().allMatch(passes);
  }

  /** Whether a column's values are left out or changed. */
  public boolean hides(List<QualifiedName> names, String column) {
    return !isEmpty() && (!captures(names, column) || mapper(names, column).isPresent());
  }

  /** A value as its column's mask leaves it. {@code modifier} is that of the column's type. */
  public @Nullable String masked(
      List<QualifiedName> names, String column, int modifier, String value) {
    return mask(names, column, modifier).apply(value);
  }

  /** What {@link #masked} does to each value of a column. */
  public UnaryOperator<@Nullable String> mask(
      List<QualifiedName> names, String column, int modifier) {
    Column text =
        Column.editor()
            .name(column)
            .type("varchar")
            .jdbcType(Types.VARCHAR)
            .length(modifier > 4 ? modifier - 4 : Integer.MAX_VALUE)
            .optional(true)
            .create();
    ValueConverter converter =
        mapper(names, column).map(mapper -> mapper.create(text)).orElse(null);
    return value -> converter == null ? value : (String) converter.convert(value);
  }

  /** What masks a column, or else what truncates it. */
  public Optional<ColumnMapper> mapper(List<QualifiedName> names, String column) {
    Column named = Column.editor().name(column).type("").create();
    return names.stream()
        .flatMap(name -> Stream.ofNullable(mappers.mapperFor(SourceConfig.id(name), named)))
        .filter(mapper -> mapper instanceof MaskStrings || mapper instanceof TruncateColumn)
        .min(Comparator.comparing(mapper -> mapper instanceof TruncateColumn));
  }

  /**
   * Why a column that is not text cannot be sent, if a mask names it: Debezium's masks pass such
   * values through.
   */
  public Optional<String> unmaskable(List<QualifiedName> names, String column) {
    return mapper(names, column)
        .filter(mapper -> mapper instanceof MaskStrings && captures(names, column))
        .map(
            unused ->
                "A mask names column %s of %s, but only text can be masked. Leave it out with column.exclude.list, or take it out of the mask."
                    .formatted(QualifiedName.quote(column), names.get(0)));
  }
}
