package io.lockstep.source.schema;

import io.lockstep.protocol.ControlMessageCodec;
import io.lockstep.source.catalog.PublishedTable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * The fields and labels inside one column's type. Renaming a label or adding a field changes how
 * stored rows read, and sends nothing. Adding a label changes no row, and only lengthens the list.
 * The partitions of a table that is published as their root are watched the same way, as column -1.
 */
record TypeFingerprint(int column, int parts, int hash) {
  static List<TypeFingerprint> of(PublishedTable table) {
    List<TypeFingerprint> marks = new ArrayList<>();
    for (int i = -1; i < table.attributes().size(); i++) {
      List<String> parts = partsOf(table, i);
      if (!parts.isEmpty()) {

        marks.add(new TypeFingerprint(i, parts.size(), hash(parts)));
      }
    }
    return marks;
  }

  private static List<String> partsOf(PublishedTable table, int column) {
    return column < 0 ? table.partitions() : table.attributes().get(column).typeParts();
  }

  private static int hash(List<String> parts) {
    return (int) ControlMessageCodec.digest(String.join("\0", parts));
  }

  boolean holdsIn(PublishedTable table) {
    List<String> now = partsOf(table, column);
    return (column >= 0 && table.attributes().get(column).dropped())
        || (now.size() >= parts && hash(now.subList(0, parts)) == hash);
  }

  String write() {
    return column + "." + parts + "." + hash;
  }

  static TypeFingerprint read(String text) {
    int[] numbers = Arrays.stream(text.split("\\.", -1)).mapToInt(Integer::parseInt).toArray();
    return new TypeFingerprint(numbers[0], numbers[1], numbers[2]);
  }
}
