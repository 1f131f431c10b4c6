/** Applies transactions that the source is still running, on spare connections. */
@NullMarked
package io.lockstep.sink.speculation;

import org.jspecify.annotations.NullMarked;
