// Draws each chart at the size that the page gives it, and passes on its zooms and its clicks.
(() => {
  const powerctl = ((window.dash_clientside ??= {}).powerctl ??= {});
  const { config, timeCharts } = JSON.parse(document.body.dataset.charts);
  const figures = new Map();
  const sizeOf = (chart) => ({ width: chart.clientWidth, height: chart.clientHeight });

  // A chart that is hidden has no size, and waits until it gets one.
  function draw(chart, size) {
    if (!size.width) return;
    const { data, layout } = figures.get(chart);
    const plot = chart.firstElementChild;
    const isNew = !plot.on;
    Plotly.react(plot, data, Object.assign(layout, size), config);
    if (isNew) listen(chart, plot);
  }

  function listen(chart, plot) {
    plot.on("plotly_relayout", (changes) => {
      const span = [changes["xaxis.range[0]"], changes["xaxis.range[1]"]];
      if (timeCharts.includes(chart.id) && !span.includes(undefined)) powerctl.zoom(span);
    });
    if (chart.dataset.clicks) passClicks(chart, plot);
  }

  // Plotly looks for the point at most every 50 ms, and reports no click in between. The point
  // that was under the pointer at the press then stands in.
  function passClicks(chart, plot) {
    let point;
    chart.addEventListener("pointerdown", () => (point = plot._hoverdata?.[0]), true);
    plot.on("plotly_click", ({ points }) => (point = points[0]));
    chart.addEventListener("click", () => {
      if (point?.customdata !== undefined) powerctl.send(chart.dataset.clicks, String(point.customdata), powerctl.place());
      point = undefined;
    });
  }

  const resized = new ResizeObserver((entries) => {
    for (const { target: chart } of entries) {
      const [{ layout }, size] = [figures.get(chart), sizeOf(chart)];
      if (layout.width !== size.width || layout.height !== size.height) draw(chart, size);
    }
  });

  // All are measured before any is drawn, so that the browser lays the page out only once.
  powerctl.drawCharts = (byId) => {
    const charts = Object.keys(byId).map((id) => document.getElementById(id));
    const sizes = charts.map(sizeOf);
    charts.forEach((chart, at) => {
      figures.set(chart, byId[chart.id]);
      draw(chart, sizes[at]);
      resized.observe(chart);
    });
  };
})();
