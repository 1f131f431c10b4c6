/** The schema {@code lockstep}: its migrations, and the statements on its shared tables. */
@NullMarked
package io.lockstep.postgres.state;

import org.jspecify.annotations.NullMarked;
