/**
 * A workload whose every committed state can be told from a torn one. The demo and the tests run
 * it.
 */
@NullMarked
package io.lockstep.cli.demo;

import org.jspecify.annotations.NullMarked;
