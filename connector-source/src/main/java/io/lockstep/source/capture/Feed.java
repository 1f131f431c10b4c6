package io.lockstep.source.capture;

import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.postgres.SourceConnections;
import io.lockstep.source.publish.ChangeEventEmitter;
import io.lockstep.source.publish.Publisher;

/** What the stages of one run share. */
record Feed(
    SourceConfig config,
    SourceConnections connections,
    CapturedTables captured,
    Publisher publisher,
    ChangeEventEmitter events) {}
