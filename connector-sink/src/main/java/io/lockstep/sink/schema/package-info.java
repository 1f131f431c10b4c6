/** Matches the source's tables to the target's, and keeps them matched as they change. */
@NullMarked
package io.lockstep.sink.schema;

import org.jspecify.annotations.NullMarked;
