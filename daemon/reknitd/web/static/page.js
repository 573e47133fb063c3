// The page: asks its source, and shows the answers. What is selected lives in the address, after the #.

const REFRESH_MS = 2000;
const PAGE_SIZE = 50;
const SICK = ["suspect", "faulty", "lost", "missing"];
const FAULT_TONES = { missing: "missing", offline: "missing", expired: "lost", isolated: "lost" };
const PLAIN_ENDS = [null, "recovered", "changed"]; // any other cause of a fault's end is told
const NETWORK_CARDS = 60;
const CARDS_IN_VIEW = 8;

const byId = (id) => document.getElementById(id);
const chosen = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const linkTo = (change) => `#${new URLSearchParams(Object.entries({ ...chosen(), ...change }).filter(([, value]) => value))}`;
const when = (seconds) => stamp(seconds, !source.live).slice(0, 16);
const total = (networks, field, keys) =>
  sum(networks.flatMap((network) => (keys ?? Object.keys(network[field])).map((key) => network[field][key] ?? 0)));

let limit = PAGE_SIZE;
let latestRefresh = 0;

// Replaces only the children that changed, so that focus, a click or a selection in the others survives a refresh.
function fill(id, children) {
  const parent = byId(id);
  children.forEach((child, index) => {
    const old = parent.children[index];
    if (!old) parent.append(child);
    else if (old.isEqualNode(child)) return;
    else if (old.cloneNode().isEqualNode(child.cloneNode())) old.replaceChildren(...child.childNodes);
    else old.replaceWith(child);
  });
  while (parent.children.length > children.length) parent.lastElementChild.remove();
}

function say(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

const fillRows = (id, rows, ifNone) => fill(id, rows.length ? rows : [element("p", { class: "empty" }, ifNone)]);
const sensorRow = (name, current, ...cells) => element(
  "a", { class: "row", href: linkTo({ sensor: name }), title: name, "aria-current": current }, span("clip", name), ...cells,
);

function headline(status) {
  const { networks } = status;
  const [sensors, sick, suspects, learning] = [undefined, SICK, ["suspect"], ["learning"]].map((keys) => total(networks, "sensors", keys));
  const [readings, suspect, repaired, filled] = [undefined, ["suspect"], ["repaired"], ["filled"]].map((keys) => total(networks, "readings", keys));
  const share = (count) => `${whole(count)} (${((100 * count) / (readings || 1)).toFixed(1)}%)`;
  const work = `Of ${plural(readings, "reading")}, ${share(suspect)} passed on as suspect, ${share(repaired)} repaired and ${share(filled)} filled.`;
  if (!source.live) {
    if (!sensors) return ["No sensors found", "The file gave no readings."];
    return [sick ? `${whole(sick)} of ${plural(sensors, "sensor")} had over 1% of readings suspect, faulty or missing` : `No sensor of ${whole(sensors)} had over 1% of readings suspect, faulty or missing`, `${work} Times are UTC.`];
  }
  if (!sensors && !status.messages) {
    return ["Waiting for the first message", `Nothing has arrived on ${status.topics.join(", ") || "any topic"}. If devices are publishing, check the topic filters and the broker's access rules.`];
  }
  if (!sensors) return ["No sensors yet", `${plural(status.messages, "message")} came, and none has given a sensor. Any that were skipped are listed below, with the cause.`];
  const warning = suspects ? `${plural(suspects, "suspect")} may be showing a real event. ` : "";
  if (sick) return [`${whole(sick)} of ${plural(sensors, "sensor")} ${sick === 1 ? "needs" : "need"} attention`, warning + work];
  if (learning === sensors) {
    return [`Learning ${plural(sensors, "sensor")}`, "Readings pass through as they are, marked unchecked, until there is enough history to judge them by."];
  }
  const healthy = total(networks, "sensors", ["healthy"]);
  return [healthy === sensors ? `All ${plural(sensors, "sensor")} healthy` : `${whole(healthy)} of ${plural(sensors, "sensor")} healthy, and none faulty`, work];
}

function networkCard(network, now) {
  const current = chosen().network === network.name;
  const counts = Object.entries(network.sensors).filter(([, count]) => count);
  const bar = element("div", { class: "bar" }, ...counts.map(([state, count]) => element("span", { class: state, style: `flex:${count}` })));
  const age = source.live ? `trained ${duration(now - network.model_time)} ago` : `trained ${plural(sum(Object.values(network.trainings)), "time")}`;
  const model = network.model_time === null ? `No model yet, ${plural(network.steps, "step")} of history` : `Model ${age}`;
  const { score } = network;
  return element(
    "a", { class: "card network", href: linkTo({ network: current ? "" : network.name, sensor: "" }), "aria-current": current },
    span("pair", element("b", { class: "clip" }, network.name), span("muted", tally(network.sensors))),
    bar,
    span("pair", span("clip", model), span("muted", network.step ? `a step every ${duration(network.step)}` : "")),
    span("muted", accuracy(score) + (score ? ` (${score.error.toPrecision(2)} against ${score.last_value_error.toPrecision(2)} of a sensor's spread, on ${source.live ? "recent hidden readings" : plural(score.readings, "hidden reading")})` : "")),
  );
}

function showProblem(label, problem) {
  if (source.live) fill("link", [pill(problem ? "error" : "healthy", label)]);
  byId("problem").hidden = !problem;
  say("problem", problem ?? "");
}

function showStatus(status) {
  const [title, summary] = headline(status);
  say("headline", title);
  say("summary", summary);
  say("source", source.live ? [status.broker, ...status.topics].join("  ·  ") : `Replay of ${status.title}`);
  say("version", `reknit ${status.version}`);
  showProblem(status.problem ? "not ready" : "live", status.problem && `Not ready: ${status.problem}`);
  byId("networks").hidden = byId("work").hidden = !total(status.networks, "sensors");
  const hidden = status.networks.length - NETWORK_CARDS;
  const shown = status.networks.slice(0, NETWORK_CARDS);
  if (shown.length <= CARDS_IN_VIEW) shown.sort((a, b) => a.name.localeCompare(b.name)); // so that they stay in place
  fill("networks", [
    ...shown.map((network) => networkCard(network, status.now)),
    ...(hidden > 0 ? [span("card network muted", `and ${whole(hidden)} more, no worse than these: search for one by name`)] : []),
  ]);

  say("faults-title", source.live ? "Recent suspects and faults" : `${plural(status.fault_count, "episode")} of suspects, faults and gaps, longest first`);
  fillRows("faults", status.faults.map(({ sensor, status: verdict, reason, begin, end, cause }) => sensorRow(
    sensor, false,
    pill(end !== null && source.live ? "paused" : FAULT_TONES[reason] ?? verdict ?? "faulty", verdict && !FAULT_TONES[reason] ? `${verdict}: ${reason}` : reason),
    span("clip", begin === null ? `until ${when(end)}` : when(begin)),
    span("", end === null ? "not ended" : begin === null ? "" : `lasted ${duration(end - begin)}${PLAIN_ENDS.includes(cause) ? "" : `, then ${cause}`}`),
  )), "None.");

  say("dropped", tally(status.dropped));
  byId("skips").hidden = !tally(status.dropped) && !status.skipped.length;
  fill("skipped", status.skipped.map(({ topic, reason, detail, error, count }) => element(
    "div", { class: "row", title: `${topic}: ${detail}` },
    span("clip", topic), pill(error ? "error" : "paused", reason), span("clip", detail), span("", count ? plural(count, "message") : ""),
  )));
}

const statePill = ({ state, reason }) => pill(state, ["suspect", "faulty"].includes(state) && reason ? `${state}: ${reason}` : state);

function latestValues({ status, raw, value, expected }) {
  if (status === "suspect") return `${number(value)} passed on${expected === null ? "" : `, expected ${number(expected)}`}`;
  return raw === value ? number(value) : `${raw === null ? "no reading" : number(raw)} → ${number(value)}`;
}

function showSensors({ total, sensors }, selected, networks) {
  const clocks = new Map(networks.map(({ name, time }) => [name, time]));
  fillRows("sensors", sensors.map((sensor) => {
    const current = sensor.name === selected;
    if (!source.live) return sensorRow(sensor.name, current, statePill(sensor), span("clip", tally({ suspect: sensor.readings.suspect, ...sensor.reasons }) || "nothing flagged"), span("", plural(sum(Object.values(sensor.readings)), "reading")));
    const { latest } = sensor;
    const sick = SICK.includes(sensor.state) && sensor.since !== null;
    const since = sick ? `since ${when(sensor.since)} (${duration(clocks.get(sensor.network) - sensor.since)})` : latest ? when(latest.time) : "";
    return sensorRow(sensor.name, current, statePill(sensor), span("clip", since), span("", latest ? latestValues(latest) : ""));
  }), "No sensor matches.");
  say("shown", `${whole(sensors.length)} of ${whole(total)}, worst first`);
  byId("more").hidden = sensors.length >= total;
}

function showDetail(detail, graph) {
  const { sensor, neighbours, commands = {} } = detail;
  say("name", sensor.name);
  fill("badge", [statePill(sensor)]);
  if (source.live) say("why", explain(sensor.latest ?? {}));
  else {
    const drawn = detail.series.time.length, readings = sum(Object.values(sensor.readings));
    const thinned = drawn < readings ? ` The plot holds ${whole(drawn)} of them, suspects and faults first.` : "";
    const passed = sensor.readings.suspect ? " Suspect readings may be real events, so they are written as they came." : "";
    say("why", `${tally(sensor.readings)}.${thinned} ${sensor.reason ? `Its commonest reason: ${sensor.reason}. ${CAUSES[sensor.reason] ?? ""}` : ""}${passed}`);
  }
  fill("advice", Object.entries(commands).flatMap(([verb, command]) => [span("muted", ADVICE[verb]), element("code", {}, command)]));
  byId("advice").hidden = !Object.keys(commands).length;
  say("facts", `${sensor.kind}, ${sensor.cadence.replace("_", " ")}`);
  fill("neighbours", [
    span("muted", neighbours.length ? "Nearest" : "No neighbours learned"),
    ...neighbours.map(({ sensor: { name, state } }) => element("a", { class: `pill ${state}`, href: linkTo({ sensor: name }), title: `${name}: ${state}` }, name)),
  ]);
  say("graph-name", graph.network);
  const part = graph.nodes.length < graph.total ? ` Showing ${whole(graph.nodes.length)} of ${whole(graph.total)}: the worst and those around them.` : "";
  say("graph-note", graph.edges.length
    ? `Lines join sensors that move together, ${isPlaced(graph) ? "on their coordinates" : "and pull them closer"}.${part}`
    : "No links yet. A network of three or more sensors learns them with its model.");
  if (!window.Plotly) return;
  drawSeries(byId("series"), detail, !source.live);
  drawGraph(byId("graph"), graph, sensor.name, (name) => { location.hash = linkTo({ sensor: name }); });
}

async function ask() {
  const { network, sensor } = chosen();
  const query = { search: byId("search").value, limit, ...(network && { network }) };
  const [status, found] = await Promise.all([source.status(), source.sensors(query)]);
  let detail = sensor && await source.sensor({ name: sensor });
  if (!detail && found.sensors.length) detail = await source.sensor({ name: found.sensors[0].name });
  return { status, found, detail, graph: detail && await source.graph({ network: detail.sensor.network }) };
}

async function refresh() {
  const turn = ++latestRefresh;
  const answers = await ask().catch((error) => error);
  if (turn !== latestRefresh) return;
  if (answers instanceof Error) return showProblem("unreachable", `reknit is not answering, so what is shown here is out of date. (${answers.message})`);
  const { status, found, detail, graph } = answers;
  showStatus(status);
  showSensors(found, detail?.sensor.name, status.networks);
  if (detail && graph) showDetail(detail, graph);
}

async function keepFresh() {
  try {
    if (!document.hidden || !latestRefresh) await refresh();
  } finally {
    if (source.live) setTimeout(keepFresh, REFRESH_MS);
  }
}

addEventListener("hashchange", () => {
  refresh();
  if (chosen().sensor) byId("detail").scrollIntoView({ block: "nearest", behavior: "smooth" });
});
byId("search").addEventListener("input", () => { limit = PAGE_SIZE; refresh(); });
byId("more").addEventListener("click", () => { limit *= 2; refresh(); });
byId("plotly")?.addEventListener("load", refresh);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", refresh);
keepFresh();
