/** The clock, which is handed in so that tests can set it. */
@NullMarked
package io.lockstep.source.time;

import org.jspecify.annotations.NullMarked;
