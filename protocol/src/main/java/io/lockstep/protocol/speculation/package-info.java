/** The records that carry a transaction's rows ahead of its ordinary copy. */
@NullMarked
package io.lockstep.protocol.speculation;

import org.jspecify.annotations.NullMarked;
