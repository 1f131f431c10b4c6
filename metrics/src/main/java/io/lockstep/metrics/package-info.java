/** What both plugins' metrics share. */
@NullMarked
package io.lockstep.metrics;

import org.jspecify.annotations.NullMarked;
