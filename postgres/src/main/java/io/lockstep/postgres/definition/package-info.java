/**
 * A database's definitions: reading them from the catalog, and planning the DDL that turns one
 * database's into another's. Only {@code DefinitionReader} uses a connection.
 */
@NullMarked
package io.lockstep.postgres.definition;

import org.jspecify.annotations.NullMarked;
