/** Joins Connect's consumer to the regrouper. The task's thread owns everything here. */
@NullMarked
package io.lockstep.sink.consume;

import org.jspecify.annotations.NullMarked;
