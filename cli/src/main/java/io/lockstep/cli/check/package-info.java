/** Finds what would go wrong with a stream, and changes nothing. */
@NullMarked
package io.lockstep.cli.check;

import org.jspecify.annotations.NullMarked;
