package io.lockstep.source;

import io.lockstep.postgres.snapshot.ExportedSnapshot;
import io.lockstep.source.capture.CaptureExtension;
import io.lockstep.source.catalog.PublishedTableReader;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.ddl.SchemaCapture;
import io.lockstep.source.debezium.DebeziumTopics;
import io.lockstep.source.format.ChangeEmitter;
import io.lockstep.source.format.KeyedEmitter;
import io.lockstep.source.format.PackedEmitter;
import io.lockstep.source.load.InitialLoad;
import io.lockstep.source.load.LoadNotes;
import io.lockstep.source.load.TableCopier;
import io.lockstep.source.metrics.SourceMetrics;
import io.lockstep.source.publish.OffsetTracker;
import io.lockstep.source.publish.Publisher;
import io.lockstep.source.publish.RecordQueue;
import io.lockstep.source.publish.SlotNotes;
import io.lockstep.source.publish.SourceOffset;
import io.lockstep.source.schema.CapturedTables;
import io.lockstep.source.schema.ForeignTopics;
import io.lockstep.source.schema.TableFormats;
import io.lockstep.source.schema.TableNotes;
import io.lockstep.source.time.Clock;
import java.sql.Connection;

/** The stages of one source epoch, which exist once it is known where that starts. */
final class Stages implements AutoCloseable {
  /** What an epoch has before then. */
  record Context(
      SourceConfig config,
      Connection connection,
      RecordQueue queue,
      OffsetTracker offsets,
      SlotNotes notes,
      Clock clock,
      SourceMetrics metrics) {}

  private final SourceConfig config;
  final long generation;
  final CapturedTables captured;
  final Publisher publisher;
  final ChangeEmitter events;
  final TableNotes tableNotes;
  final TableFormats formats;
  final TableCopier copier;
  final CaptureExtension extension;
  final ForeignTopics foreign;
  private final SourceMetrics metrics;

  /** {@code mode} is the extension, unless the schema is captured. */
  Stages(Context context, SourceOffset start, CapturedTables captured, CaptureExtension mode) {
    this.config = context.config();
    this.generation = start.generation();
    this.captured = captured;
    publisher =
        new Publisher(config, context.queue(), start, context.offsets()::advance, context.clock());
    events =
        config.packs()
            ? new PackedEmitter(publisher)
            : new KeyedEmitter(config, publisher, context.clock());
    tableNotes = new TableNotes(captured, publisher, context.notes(), start.epoch());
    formats = new TableFormats(config, context.connection(), captured, tableNotes);
    extension =
        config.capturesSchema()
            ? new SchemaCapture(config, context.connection(), formats, publisher, context.clock())
            : mode;
    metrics = context.metrics();
    foreign =
        config.hasForeignTopics() && config.join().name().isEmpty()
            ? new DebeziumTopics(
                config,
                publisher,
                captured,
                new PublishedTableReader(config, context.connection()),
                context.offsets(),
                start.position().lsn(),
                context.clock())
            : ForeignTopics.NONE;
    copier = new TableCopier(config, formats, publisher, events, extension, foreign);
  }

  InitialLoad initialLoad(ExportedSnapshot snapshot, LoadNotes loadNotes) {
    return new InitialLoad(config, snapshot, captured, publisher, copier, loadNotes, metrics);
  }

  @Override
  public void close() {
    foreign.close();
  }
}
