/** Real servers on loopback and free ports, as child processes that end when this one does. */
@NullMarked
package io.lockstep.embedded;

import org.jspecify.annotations.NullMarked;
