/** The threads between the regrouper and the target. */
@NullMarked
package io.lockstep.sink.schedule;

import org.jspecify.annotations.NullMarked;
