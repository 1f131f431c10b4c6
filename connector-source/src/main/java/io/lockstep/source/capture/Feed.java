package io.lockstep.source.capture;

import io.lockstep.postgres.jdbc.Sessions;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.publish.ChangeEventEmitter;
import io.lockstep.source.publish.Publisher;

/** What the stages of one run share. */
record Feed(
    SourceConfig config,
    Sessions connections,
    CapturedTables captured,
    Publisher publisher,
    ChangeEventEmitter events) {}
