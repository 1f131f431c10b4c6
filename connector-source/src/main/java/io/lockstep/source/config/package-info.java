/** The source's settings, which are Debezium's, and their checks. */
@NullMarked
package io.lockstep.source.config;

import org.jspecify.annotations.NullMarked;
