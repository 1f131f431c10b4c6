/** Turns row changes into Debezium's records. */
@NullMarked
package io.lockstep.source.format;

import org.jspecify.annotations.NullMarked;
