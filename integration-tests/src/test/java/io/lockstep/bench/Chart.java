package io.lockstep.bench;

import java.util.ArrayList;
import java.util.List;

/** A chart of horizontal bars, as SVG. */
final class Chart {
  private static final int ROW = 18;
  private static final int LABELS = 250;
  private static final int BARS = 420;

  /** A bar; or, with no value, the heading of a group. */
  private record Row(String label, double value, boolean ours) {}

  private final String title;
  private final List<Row> rows = new ArrayList<>();

  Chart(String title) {
    this.title = title;
  }

  void group(String heading) {
    rows.add(new Row(heading, Double.NaN, false));
  }

  void bar(String label, double value, boolean ours) {
    if (!Double.isNaN(value)) {
      rows.add(new Row(label, value, ours));
    }
  }

  String svg() {
    double longest = rows.stream().mapToDouble(Row::value).filter(Double::isFinite).max().orElse(1);
    StringBuilder svg =
        new StringBuilder(
            "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' font-family='sans-serif' font-size='12'>\n"
                .formatted(LABELS + BARS + 60, (rows.size() + 3) * ROW));
    svg.append(
            "<rect width='100%' height='100%' fill='white'/>\n<text x='10' y='20' font-size='14' font-weight='bold'>")
        .append(title)
        .append("</text>\n");
    int y = 2 * ROW;
    for (Row row : rows) {
      y += ROW;
      if (Double.isNaN(row.value())) {
        svg.append("<text x='10' y='%d' font-weight='bold'>%s</text>\n".formatted(y, row.label()));
      } else {
        long width = Math.round(row.value() / longest * BARS);
        svg.append(
            "<text x='%d' y='%d' text-anchor='end'>%s</text><rect x='%d' y='%d' width='%d' height='13' fill='%s'/><text x='%d' y='%d'>%s</text>\n"
                .formatted(
                    LABELS - 6,
                    y,
                    row.label(),
                    LABELS,
                    y - 11,
                    width,
                    row.ours() ? "#1f6feb" : "#9aa4ae",
                    LABELS + width + 4,
                    y,
                    Report.number(row.value(), 1)));
      }
    }
    return svg.append("</svg>\n").toString();
  }
}
