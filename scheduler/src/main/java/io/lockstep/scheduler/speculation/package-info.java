/**
 * Decides when work that was done ahead of a commit may replace the transaction's ordinary copy.
 */
@NullMarked
package io.lockstep.scheduler.speculation;

import org.jspecify.annotations.NullMarked;
