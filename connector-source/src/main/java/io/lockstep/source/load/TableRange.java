package io.lockstep.source.load;

import io.lockstep.source.catalog.PublishedTable;

/**
 * The rows of a table that one COPY reads.
 *
 * @param toPage the first page after them, or 0 if they go to the table's end
 * @param filter a further condition in SQL, on the alias {@link #ALIAS}
 */
record TableRange(PublishedTable table, long fromPage, long toPage, String filter) {
  static final String ALIAS = "given";

  static TableRange whole(PublishedTable table) {
    return new TableRange(table, 0, 0, "true");
  }

  TableRange where(String condition) {
    return new TableRange(table, fromPage, toPage, condition);
  }

  boolean isWhole() {
    return fromPage == 0 && toPage == 0;
  }

  /** A condition in SQL that its rows meet. */
  String condition() {
    return filter
        + (isWhole() ? "" : " AND " + ALIAS + ".ctid >= '(" + fromPage + ",0)'")
        + (toPage == 0 ? "" : " AND " + ALIAS + ".ctid < '(" + toPage + ",0)'");
  }
}
