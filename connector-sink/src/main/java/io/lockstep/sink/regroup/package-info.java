/** Joins Connect's consumer to the regrouper. The task's thread owns everything here. */
@NullMarked
package io.lockstep.sink.regroup;

import org.jspecify.annotations.NullMarked;
