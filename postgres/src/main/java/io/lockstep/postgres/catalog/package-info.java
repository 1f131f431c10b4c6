/** Tables, columns, keys, types, roles and publications, as PostgreSQL's catalog has them. */
@NullMarked
package io.lockstep.postgres.catalog;

import org.jspecify.annotations.NullMarked;
