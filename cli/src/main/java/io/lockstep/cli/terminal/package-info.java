/** What the user sees and answers. */
@NullMarked
package io.lockstep.cli.terminal;

import org.jspecify.annotations.NullMarked;
