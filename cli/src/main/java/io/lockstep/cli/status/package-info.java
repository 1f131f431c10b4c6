/** Follows a stream's progress in the target. */
@NullMarked
package io.lockstep.cli.status;

import org.jspecify.annotations.NullMarked;
