/** What a synchronous node has in the schema {@code lockstep}. */
@NullMarked
package io.lockstep.postgres.synchronous;

import org.jspecify.annotations.NullMarked;
