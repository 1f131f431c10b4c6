package io.lockstep.source.schema;

import io.lockstep.source.catalog.PublishedTable;
import io.lockstep.source.config.SourceConfig;
import java.math.BigInteger;
import java.util.List;
import java.util.stream.IntStream;

/**
 * The columns of a table that filters or masks have covered.
 *
 * @param rules a hash of those settings
 * @param bits a bit for each such column, by number
 */
record HiddenColumns(int rules, BigInteger bits) {
  /** The hidden columns that the same settings no longer match, as after a rename. */
  List<String> exposedIn(PublishedTable table, SourceConfig config) {
    return rules != config.columns().digest()
        ? List.of()
        : IntStream.range(0, table.attributes().size())
            .filter(bits::testBit)
            .mapToObj(table.attributes()::get)
            .filter(
                column ->
                    !column.dropped() && !config.columns().hides(table.names(), column.name()))
            .map(PublishedTable.Attribute::name)
            .toList();
  }
}
