/** Each table's state, and the changes to its definition that the WAL does not show. */
@NullMarked
package io.lockstep.source.schema;

import org.jspecify.annotations.NullMarked;
