/**
 * Writes the set-based statements. Values are always parameters, and names come from the target's
 * catalog.
 */
@NullMarked
package io.lockstep.sink.statement;

import org.jspecify.annotations.NullMarked;
