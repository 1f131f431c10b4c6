package io.lockstep.protocol;

import java.util.regex.Pattern;

/** The name of a table or a type, exactly as the catalog spells it. */
public record QualifiedName(String schema, String name) {
  private static final Pattern PLAIN = Pattern.compile("[a-z_][a-z0-9_]*");

  /** The name as an SQL identifier. */
  public String sql() {
    return quote(schema) + "." + quote(name);
  }

  /** One part of a name as an SQL identifier. */
  public static String quote(String identifier) {
    return '"' + identifier.replace("\"", "\"\"") + '"';
  }

  /** Source offsets store this hash, so it is written out: Java does not specify a record's own. */
  @Override
  public int hashCode() {
    return 31 * schema.hashCode() + name.hashCode();
  }

  /** The name for people, quoted only where it could be misread. */
  @Override
  public String toString() {
    return readable(schema) + "." + readable(name);
  }

  private static String readable(String identifier) {
    return PLAIN.matcher(identifier).matches() ? identifier : quote(identifier);
  }
}
