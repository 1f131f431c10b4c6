/** Turns any converter's output into row changes. */
@NullMarked
package io.lockstep.sink.decode;

import org.jspecify.annotations.NullMarked;
