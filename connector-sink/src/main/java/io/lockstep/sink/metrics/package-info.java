/** The sink's metrics. */
@NullMarked
package io.lockstep.sink.metrics;

import org.jspecify.annotations.NullMarked;
