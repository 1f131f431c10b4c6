/** Records that carry many rows, and many transactions, in a binary form. */
@NullMarked
package io.lockstep.protocol.packed;

import org.jspecify.annotations.NullMarked;
