/** Decides which units to publish, from the initial load on. */
@NullMarked
package io.lockstep.source.capture;

import org.jspecify.annotations.NullMarked;
