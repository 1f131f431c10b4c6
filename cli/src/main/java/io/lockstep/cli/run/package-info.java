/** What watches the servers of {@code lockstep run}. */
@NullMarked
package io.lockstep.cli.run;

import org.jspecify.annotations.NullMarked;
