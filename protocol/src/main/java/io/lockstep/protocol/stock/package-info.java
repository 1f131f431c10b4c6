/** Regroups the topics of an unmodified Debezium, which have no stamps. */
@NullMarked
package io.lockstep.protocol.stock;

import org.jspecify.annotations.NullMarked;
