/** URLs, sessions with pinned settings, JDBC helpers, and what SQLSTATEs mean. */
@NullMarked
package io.lockstep.postgres.jdbc;

import org.jspecify.annotations.NullMarked;
