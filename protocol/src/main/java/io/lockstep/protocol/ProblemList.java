package io.lockstep.protocol;

import java.util.List;

/**
 * All of a source's problems, from its stamp's position until the next list. It is outside any
 * unit, so that a source which cannot read its slot can still send one.
 */
public record ProblemList(List<Problem> problems) implements ControlMessage {}
