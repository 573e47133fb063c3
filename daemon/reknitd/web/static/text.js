// Numbers, times and verdicts in words. Names from devices enter the page only as text nodes, through `element`.
"use strict";

function element(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [key, value] of Object.entries(attributes)) if (value) node.setAttribute(key, value);
  node.append(...children);
  return node;
}

const span = (classes, ...children) => element("span", { class: classes }, ...children);
const pill = (tone, label = tone) => span(`pill ${tone}`, label);
const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
const whole = (count) => count.toLocaleString("en");
const plural = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const tally = (counts) =>
  Object.entries(counts).filter(([, count]) => count).map(([name, count]) => `${whole(count)} ${name}`).join(", ");

function number(value) {
  if (value === null) return "–";
  return String(Math.abs(value) >= 1000 ? Number(value.toFixed(1)) : Number(value.toPrecision(4)));
}

function duration(seconds) {
  for (const [unit, size] of [["d", 86400], ["h", 3600], ["min", 60]]) {
    if (seconds >= 2 * size || seconds === size) return `${Math.round(seconds / size)} ${unit}`;
  }
  return seconds > 0 && seconds < 1 ? `${Math.round(seconds * 1000)} ms` : `${Math.max(0, Math.round(seconds))} s`;
}

// The live page tells the viewer's time. A report keeps to UTC, as the replayed file's output does.
function stamp(seconds, utc) {
  const shift = utc ? 0 : new Date(seconds * 1000).getTimezoneOffset() * 60;
  return new Date((seconds - shift) * 1000).toISOString().slice(0, -1).replace("T", " ");
}

const CAUSES = {
  spike: "It jumped away from its own past, and its neighbours did not.",
  stuck: "It repeats one value where it should be moving.",
  offset: "It reads steadily apart from what its neighbours and its own past imply.",
  drift: "It is moving further and further from what its neighbours and its own past imply.",
  noise: "It scatters far more than it used to.",
  range: "It is far outside its usual range.",
  missing: "A reading was due and did not come.",
  expired: "It has been without a good reading for too long to estimate.",
  isolated: "No trusted sensor is left in its network to estimate it from.",
  learning: "There is not yet enough history to judge it by.",
  late: "Its latest reading came after its step had closed.",
  paused: "An operator has paused its checks.",
};

const ADVICE = {
  trust: "If it is right, and this is its new normal:",
  distrust: "If it is broken, repair it until trusted:",
};

function explain({ status, reason, raw, value, expected = null, low, high }) {
  const band = expected === null ? "" : `${number(expected)} (${number(low)} to ${number(high)})`;
  const where = band && ` where ${band} was expected`;
  const cause = CAUSES[reason] ?? "";
  switch (status) {
    case "ok":
      return `It read ${number(raw)}, which is believed and published as it is.${band && ` Expected: ${band}.`}`;
    case "unchecked":
      return `${cause} Its reading, ${number(raw)}, is published as it is.`;
    case "suspect":
      return `${cause} It read ${number(raw)}${where}. That may be a real event, so it is published as it is. Check the place, then the sensor.`;
    case "repaired":
      return `${cause} It read ${number(raw)}${where}, so ${number(value)} is published instead.`;
    case "filled":
      return `${cause} The estimate ${value === expected ? band : `${number(value)}, which carries on from its last value,`} is published instead.`;
    case "lost":
      return `${raw === null ? "" : `It read ${number(raw)}, which cannot be true. `}${cause} No value is published.`;
    default:
      return "Nothing has been published for it yet.";
  }
}

function accuracy(score) {
  if (!score) return "Accuracy is not yet measured";
  if (!score.last_value_error) return `Error ${number(score.error)}; repeating the last value has none`;
  const change = Math.round(100 * (score.error / score.last_value_error - 1));
  return `${Math.abs(change)}% ${change > 0 ? "more" : "less"} error than repeating the last value`;
}
