/** The source connector's entry points. Data flows from postgres through capture to publish. */
@NullMarked
package io.lockstep.source;

import org.jspecify.annotations.NullMarked;
