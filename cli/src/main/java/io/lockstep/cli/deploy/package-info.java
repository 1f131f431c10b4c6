/** Configures, starts and stops a stream's connectors, on Connect or in a local folder. */
@NullMarked
package io.lockstep.cli.deploy;

import org.jspecify.annotations.NullMarked;
