/** The sink connector. Data flows through regroup, decode, schedule and apply, in that order. */
@NullMarked
package io.lockstep.sink;

import org.jspecify.annotations.NullMarked;
