/** Compares a source with its target, exactly, while writes continue. */
@NullMarked
package io.lockstep.cli.verify;

import org.jspecify.annotations.NullMarked;
