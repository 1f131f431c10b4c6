/** The threads between the regrouper and the target. */
@NullMarked
package io.lockstep.sink.pipeline;

import org.jspecify.annotations.NullMarked;
