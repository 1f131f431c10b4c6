/** What synchronous nodes write to their commit log. */
@NullMarked
package io.lockstep.protocol.synchronous;

import org.jspecify.annotations.NullMarked;
