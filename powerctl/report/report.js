// Draws a page's charts, and lays them and its tables out again for a phone or for paper.
(() => {
  const NARROW_PX = 760;
  const PAPER = { width: 700, height: 860 }; // what A4 and Letter leave inside their margins
  const LETTER_PX = 6.4;
  const PHONE_PX = 500;
  const ROW_PX = 20; // of a legend
  const LABEL_PX = 16; // a line of an event's label
  const charts = [...document.querySelectorAll("script.figure")].map((source) => ({
    place: source.previousElementSibling,
    text: source.textContent,
  }));

  function legendRows(figure, name, width) {
    const entries = [...figure.data, ...(figure.layout.shapes ?? []).filter((each) => each.showlegend)];
    const widths = entries
      .filter((each) => (each.legend ?? "legend") === name && each.showlegend !== false)
      .map((each) => 50 + LETTER_PX * (each.name ?? "").length);
    if (widths.reduce((sum, each) => sum + each, 0) <= width) return Math.min(widths.length, 1);
    return Math.ceil(widths.length / Math.max(Math.floor(width / Math.max(...widths)), 1));
  }

  // Each legend moves from the right of its panel to above it, and the panels part to make room.
  function compact(figure, width, tallest) {
    const { layout } = figure;
    const panels = Object.keys(layout).filter((name) => /^yaxis\d*$/.test(name) && !layout[name].overlaying);
    const margin = { l: layout.yaxis.showticklabels === false ? 12 : 56, r: 12, t: layout.title ? 30 : 4, b: layout.margin.b };
    const plot = layout.height - layout.margin.t - layout.margin.b;
    const legends = panels.map((name) => name.replace("yaxis", "legend"));
    const gaps = legends.map((name) => 12 + ROW_PX * legendRows(figure, name, width - margin.l - margin.r));
    const labelled = layout.annotations?.some((each) => each.name === "event") ? LABEL_PX : 0;
    gaps[0] += labelled;
    let heights = panels.map((name) => layout[name].domain ?? [0, 1]).map(([low, high]) => (high - low) * plot);
    const sum = (values) => values.reduce((total, each) => total + each, 0);
    const scale = Math.min((tallest - margin.t - margin.b - sum(gaps)) / sum(heights), 1);
    heights = heights.map((each) => each * scale);
    const whole = sum(heights) + sum(gaps) - gaps[0];
    let top = whole + gaps[0];
    panels.forEach((name, index) => {
      top -= gaps[index];
      layout[name].domain = [Math.max(top - heights[index], 0) / whole, Math.min(top / whole, 1)];
      Object.assign(layout[name], { automargin: true, title: { ...layout[name].title, font: { size: 11 }, standoff: 4 } });
      const y = (top + (index ? 0 : labelled)) / whole;
      layout[legends[index]] = { orientation: "h", x: 0, xanchor: "left", y, yanchor: "bottom", font: { size: 11 } };
      top -= heights[index];
    });
    margin.t += gaps[0];
    if (layout.title) layout.title = { ...layout.title, y: 1, yanchor: "top", pad: { t: 8 }, font: { size: 12 } };
    Object.assign(layout, { margin, height: whole + margin.t + margin.b });
    spaceLabels(layout, width - margin.l - margin.r);
  }

  // The events' labels that fit side by side, between the first panel and its legend.
  function spaceLabels(layout, width) {
    const [from, to] = layout.xaxis.range ?? [];
    const taken = [];
    const marks = (layout.annotations ?? []).filter((each) => each.name === "event");
    for (const mark of marks.sort((a, b) => Boolean(b.font) - Boolean(a.font))) {
      const at = (width * (mark.x - from)) / (to - from);
      const size = LETTER_PX * (mark.text.length + 1);
      const [left, right] = at + size > width ? [at - size, at] : [at, at + size];
      mark.visible = taken.every(([start, end]) => right <= start || left >= end);
      Object.assign(mark, { xanchor: left < at ? "right" : "left" });
      if (mark.visible) taken.push([left, right]);
    }
  }

  // The changes are those of narrow.py.
  function change(layout, changes = {}) {
    for (const [name, value] of Object.entries(changes)) {
      layout[name] = value.constructor === Object ? { ...layout[name], ...value } : value;
    }
  }

  function draw(paper) {
    for (const chart of charts) {
      const width = paper ? PAPER.width : chart.place.clientWidth;
      if (chart.width === width) continue;
      chart.width = width;
      const figure = JSON.parse(chart.text);
      if (width < NARROW_PX) {
        const { narrow, phone } = figure.layout.meta ?? {};
        change(figure.layout, narrow);
        if (width < PHONE_PX) change(figure.layout, phone);
        if (!narrow) compact(figure, width, paper ? PAPER.height : Infinity);
      }
      const displayModeBar = width < NARROW_PX ? false : "hover";
      Plotly.newPlot(chart.place, figure.data, { ...figure.layout, width }, { ...CONFIG, responsive: false, displayModeBar });
    }
  }

  // A table that is too wide becomes a list, in which each cell carries its column's heading.
  function fitTables() {
    for (const table of document.querySelectorAll("table:has(th)")) {
      table.classList.remove("stacked");
      const style = getComputedStyle(table.parentElement);
      const room = table.parentElement.clientWidth - parseFloat(style.paddingLeft) - parseFloat(style.paddingRight);
      if (table.offsetWidth <= room + 1) continue;
      const [head, ...rows] = table.rows;
      for (const cell of rows.flatMap((row) => [...row.cells])) cell.dataset.label = head.cells[cell.cellIndex]?.textContent ?? "";
      table.classList.add("stacked");
    }
  }

  // A figure stays on one line with its unit.
  for (const cell of document.querySelectorAll("td")) {
    if (/^[-+−]?[\d.,]+ \S+$/.test(cell.textContent)) cell.style.whiteSpace = "nowrap";
  }

  let folded = [];
  let printing = false;
  const fit = () => printing || (fitTables(), draw(false));
  addEventListener("resize", fit);
  addEventListener("beforeprint", () => {
    printing = true;
    folded = [...document.querySelectorAll("details:not([open])")];
    for (const each of folded) each.open = true;
    draw(true);
  });
  addEventListener("afterprint", () => {
    printing = false;
    for (const each of folded) each.open = false;
    fit();
  });
  fit();
})();
