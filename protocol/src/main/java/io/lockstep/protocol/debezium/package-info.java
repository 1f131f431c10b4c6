/** How the progress row names the stream of an unmodified Debezium. */
@NullMarked
package io.lockstep.protocol.debezium;

import org.jspecify.annotations.NullMarked;
