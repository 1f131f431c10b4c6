/**
 * The source's entry points and its wiring. A WAL message flows through capture, schema, format and
 * publish.
 */
@NullMarked
package io.lockstep.source;

import org.jspecify.annotations.NullMarked;
