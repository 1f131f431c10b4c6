/** Applies another writable node's changes, so that the latest wins on every node. */
@NullMarked
package io.lockstep.sink.multimaster;

import org.jspecify.annotations.NullMarked;
