/** Applies transactions that the source is still running, on speculative workers. */
@NullMarked
package io.lockstep.sink.speculation;

import org.jspecify.annotations.NullMarked;
