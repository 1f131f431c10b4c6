/** What the source says and the sink understands: units, stamps and control messages. */
@NullMarked
package io.lockstep.protocol;

import org.jspecify.annotations.NullMarked;
