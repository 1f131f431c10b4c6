/** Decides what follows a failure: a retry, a replay in source order, or a stop. */
@NullMarked
package io.lockstep.scheduler.recovery;

import org.jspecify.annotations.NullMarked;
