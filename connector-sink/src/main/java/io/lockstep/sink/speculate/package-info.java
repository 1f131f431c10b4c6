/** Applies transactions that the source is still running, on spare connections. */
@NullMarked
package io.lockstep.sink.speculate;

import org.jspecify.annotations.NullMarked;
