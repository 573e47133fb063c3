// The two plots, drawn by Plotly.

const PLOT_CONFIG = { displayModeBar: false, responsive: true, showTips: false };
const TONES = { suspect: "suspect", repaired: "faulty", filled: "missing", lost: "lost" };
const LABELLED_NODES = 24;

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const faded = (name, opacity) => colour(name) + Math.round(opacity * 255).toString(16).padStart(2, "0");
// Plotly reads a little HTML in its labels.
const literal = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const shortened = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

function frame(revision, rest) {
  return {
    uirevision: revision, // a zoom lasts until something else is shown
    paper_bgcolor: colour("card"),
    plot_bgcolor: colour("card"),
    font: { family: "system-ui, sans-serif", size: 12, color: colour("muted") },
    hoverlabel: { bgcolor: colour("card"), bordercolor: colour("line"), font: { color: colour("text") } },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom", // a finger scrolls the page
    ...rest,
  };
}

// Each stretch of equal keys, as [key, first index, last index].
function runs(keys) {
  const found = [];
  keys.forEach((key, index) => {
    if (index && key === keys[index - 1]) found.at(-1)[2] = index;
    else found.push([key, index, index]);
  });
  return found;
}

function drawSeries(node, { sensor, series, neighbours }, utc) {
  const dates = (times) => times.map((time) => stamp(time, utc));
  const x = dates(series.time);
  const line = (name, y, style, rest) => ({ name, x, y, mode: "lines", line: style, ...rest });
  const between = (index) => stamp(((series.time[index - 1] ?? series.time[0]) + (series.time[index] ?? series.time.at(-1))) / 2, utc);
  const outlines = (pieces, rest) => ({
    x: pieces.flatMap((piece) => [...piece.x, null]),
    y: pieces.flatMap((piece) => [...piece.y, null]),
    mode: "none", fill: "toself", hoverinfo: "skip", ...rest,
  });

  const shades = Object.entries(TONES).map(([status, tone]) => {
    const pieces = runs(series.status).filter(([key]) => key === status).map(([, first, last]) => (
      { x: [first, first, last + 1, last + 1].map(between), y: [0, 1, 1, 0] }
    ));
    return outlines(pieces, { name: status, fillcolor: faded(tone, 0.13) });
  });
  const bands = runs(series.low.map((low) => low !== null)).filter(([known]) => known).map(([, first, last]) => {
    const part = (values) => values.slice(first, last + 1);
    return { x: [...part(x), ...part(x).reverse()], y: [...part(series.low), ...part(series.high).reverse()] };
  });
  const verdicts = series.status.map((status, index) => [status, series.reason[index]].filter(Boolean).join(", "));
  const rawTones = series.status.map((status) => colour(TONES[status] ?? "raw"));
  // An error code would flatten the rest of the plot, so it is marked along the bottom edge.
  const outside = series.status.map((status, index) => series.raw[index] !== null && (status === "lost" || (status === "repaired" && series.reason[index] === "range")));
  const marks = {
    name: "out of range", x, y: outside.map((is) => (is ? 0.02 : null)), customdata: series.raw, hovertemplate: "%{customdata}",
    mode: "markers", marker: { size: 6, symbol: "x", color: colour("faulty") },
  };
  const values = [
    outlines(bands, { name: "band", legendgroup: "expected", showlegend: false, fillcolor: faded("healthy", 0.2) }),
    line("expected", series.expected, { color: colour("healthy"), width: 1.3, dash: "dot" }, { legendgroup: "expected", hovertemplate: "%{y:.5~g}" }),
    ...neighbours.map((neighbour, index) => line("neighbours", neighbour.series.value, { color: faded("raw", 0.4), width: 1 }, {
      x: dates(neighbour.series.time), legendgroup: "neighbours", showlegend: !index, hoverinfo: "skip",
      visible: neighbour.sensor.quantity === sensor.quantity || "legendonly",
    })),
    { name: "raw", x, y: series.raw.map((raw, index) => (outside[index] ? null : raw)), mode: "markers", marker: { size: 4.5, color: rawTones }, hovertemplate: "%{y}" },
    line("published", series.value, { color: colour("accent"), width: 1.8 }, { text: verdicts, hovertemplate: "%{y:.5~g} (%{text})" }),
  ];
  const axis = { gridcolor: colour("line"), zeroline: false, automargin: true };
  Plotly.react(node, [...shades.filter((shade) => shade.x.length), ...(outside.includes(true) ? [marks] : []), ...values.map((trace) => ({ ...trace, yaxis: "y2" }))], frame(sensor.name, {
    margin: { l: 48, r: 16, t: 8, b: 8 },
    hovermode: "x unified",
    xaxis: { ...axis, type: "date", showgrid: false, range: x.length > 1 ? [x[0], x.at(-1)] : undefined },
    yaxis: { range: [0, 1], visible: false, fixedrange: true },
    yaxis2: { ...axis, overlaying: "y", tickmode: "auto" },
  }), PLOT_CONFIG);
}

const isPlaced = ({ nodes }) => nodes.every(({ place }) => place);

function drawGraph(node, graph, selected, onPick) {
  const { nodes, edges } = graph;
  const placed = isPlaced(graph);
  const points = placed ? nodes.map(({ place }) => ({ x: place[1], y: place[0] })) : layOut(graph);
  const weakestFirst = edges.toSorted((a, b) => a[2] - b[2]);
  const links = (chosen, line) => {
    const along = (axis) => chosen.flatMap(([i, j]) => [points[i][axis], points[j][axis], null]);
    return { x: along("x"), y: along("y"), mode: "lines", line, hoverinfo: "skip", showlegend: false };
  };
  const traces = [1, 2, 3].map((third) => links(
    weakestFirst.filter((_, rank) => Math.ceil((3 * (rank + 1)) / edges.length) === third),
    { color: faded("raw", 0.1 + 0.17 * third), width: 0.3 + 0.6 * third },
  ));
  const own = edges.filter(([i, j]) => nodes[i].name === selected || nodes[j].name === selected);
  traces.push(links(own, { color: colour("accent"), width: 2 }));
  const few = nodes.length <= LABELLED_NODES;
  const all = nodes.map((sensor, index) => ({ ...sensor, ...points[index] })).reverse(); // the worst are drawn last
  for (const [state, members] of Map.groupBy(all, (sensor) => sensor.state)) {
    const each = (pick) => members.map(pick);
    traces.push({
      name: state, x: each(({ x }) => x), y: each(({ y }) => y), customdata: each(({ name }) => name),
      mode: "markers+text", textposition: "top center", textfont: { size: 11 }, cliponaxis: false,
      text: each(({ name, device }) => (few || name === selected ? literal(shortened(device, 18)) : "")),
      hovertext: each(({ name }) => `${literal(shortened(name, 80))}: ${state}`), hoverinfo: "text",
      marker: {
        size: each(({ name }) => (name === selected ? 18 : few ? 13 : 9)), color: colour(state), opacity: 1,
        line: { color: each(({ name }) => colour(name === selected ? "accent" : "card")), width: each(({ name }) => (name === selected ? 3 : 1)) },
      },
    });
  }
  // A degree of longitude is shorter than one of latitude, by the cosine of the latitude.
  const toScale = placed && { scaleanchor: "x", scaleratio: 1 / Math.max(0.1, Math.cos((points[0].y * Math.PI) / 180)) };
  Plotly.react(node, traces, frame(graph.network, {
    margin: { l: 24, r: 24, t: 8, b: 8 }, hovermode: "closest", showlegend: true,
    xaxis: { visible: false }, yaxis: { visible: false, ...toScale },
  }), PLOT_CONFIG);
  node.removeAllListeners("plotly_click");
  node.on("plotly_click", (event) => onPick(event.points[0].customdata));
}
