package io.lockstep.source.format;

import io.lockstep.protocol.Row;
import org.apache.kafka.connect.data.Struct;
import org.jspecify.annotations.Nullable;

/**
 * One Debezium change event.
 *
 * @param op Debezium's letter for it
 * @param transaction Debezium's transaction block, if that is asked for
 */
record Envelope(
    TableFormat table,
    char op,
    @Nullable Row before,
    @Nullable Row after,
    SourceBlock source,
    long lsn,
    long nowMicros,
    @Nullable Struct transaction) {}
