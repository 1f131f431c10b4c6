/** Looks at a stream from outside, through its two databases. */
@NullMarked
package io.lockstep.cli.stream;

import org.jspecify.annotations.NullMarked;
