package io.lockstep.source.load;

import io.lockstep.postgres.snapshot.ExportedSnapshot;
import io.lockstep.protocol.ControlMessageCodec;
import io.lockstep.protocol.TableSchema;
import io.lockstep.source.catalog.PublishedTable;
import io.lockstep.source.catalog.PublishedTableReader;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.format.TableFormat;
import io.lockstep.source.format.TableFormatFactory;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/**
 * The captured tables of a snapshot, and those among them that an initial load copies.
 *
 * @param digest differs between two snapshots if any table's definition, or the form of its rows in
 *     the stream, does. A rewrite that keeps the columns leaves it as it is.
 * @param keyed the OIDs of the tables whose rows a sink can tell apart as the source does
 */
record LoadedTables(
    List<PublishedTable> all, List<PublishedTable> loaded, long digest, Set<Long> keyed) {
  static LoadedTables read(SourceConfig config, ExportedSnapshot snapshot) throws SQLException {
    PublishedTableReader catalog = new PublishedTableReader(config, snapshot.connection());
    TableFormatFactory formats = new TableFormatFactory(config);
    List<PublishedTable> all = catalog.tables();
    List<PublishedTable> loaded = new ArrayList<>();
    Set<Long> keyed = new HashSet<>();
    long digest =
        ControlMessageCodec.digest(
            config.tables().filters() + config.columns().digest() + config.capturesSchema());
    for (PublishedTable table : all) {
      String text = table.toString().replace(table.storage().toString(), "");
      if (config.tables().loads(table.nameAndAncestors())) {
        loaded.add(table);
        TableFormat format = formats.of(table.relation(), table, catalog, "any");
        text += format.schemaId();
        if (format.schema().identity() == TableSchema.Identity.KEY
            && format.schema().columns().stream()
                .noneMatch(
                    column ->
                        column.identifying()
                            && config.columns().hides(table.names(), column.name()))) {
          keyed.add(table.oid());
        }
      }
      digest = ControlMessageCodec.digest(digest + text);
    }
    if (config.hasForeignTopics()) {
      loaded.sort(Comparator.comparing(PublishedTable::name, config.tables().snapshotOrder()));
      digest = ControlMessageCodec.digest(digest + " by name");
    }
    return new LoadedTables(all, loaded, digest, keyed);
  }
}
