/** Connections to the target, and the exceptions that applying a change can raise. */
@NullMarked
package io.lockstep.sink.target;

import org.jspecify.annotations.NullMarked;
