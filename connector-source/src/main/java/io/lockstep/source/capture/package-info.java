/** Where a source epoch starts, and the loop that streams from there. */
@NullMarked
package io.lockstep.source.capture;

import org.jspecify.annotations.NullMarked;
