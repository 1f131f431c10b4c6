/** Connections to the target, and what the sink keeps there in the schema {@code lockstep}. */
@NullMarked
package io.lockstep.sink.database;

import org.jspecify.annotations.NullMarked;
