/** The {@code lockstep} command, one class for each subcommand. */
@NullMarked
package io.lockstep.cli;

import org.jspecify.annotations.NullMarked;
