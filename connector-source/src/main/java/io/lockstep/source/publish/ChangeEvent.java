package io.lockstep.source.publish;

import java.util.List;
import org.apache.kafka.connect.data.Struct;
import org.jspecify.annotations.Nullable;

/**
 * One Debezium change event.
 *
 * @param op Debezium's letter for it
 * @param transaction Debezium's transaction block, if that is asked for
 */
record ChangeEvent(
    TableFormat table,
    char op,
    @Nullable List<@Nullable String> before,
    @Nullable List<@Nullable String> after,
    SourceBlock source,
    long lsn,
    long nowMicros,
    @Nullable Struct transaction) {}
