package io.lockstep.source.capture;

import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.postgres.Sessions;
import io.lockstep.source.publish.Events;
import io.lockstep.source.publish.Publisher;

/** What the stages of one run share. */
record Feed(
    SourceConfig config, Sessions sessions, Roster roster, Publisher publisher, Events events) {}
