/** Stamps records, queues them for Connect, and follows them until Kafka has acknowledged them. */
@NullMarked
package io.lockstep.source.publish;

import org.jspecify.annotations.NullMarked;
