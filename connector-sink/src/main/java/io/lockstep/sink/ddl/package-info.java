/** {@code schema.evolution=full}: applies the source's schema events to the target. */
@NullMarked
package io.lockstep.sink.ddl;

import org.jspecify.annotations.NullMarked;
