// Where the page's data comes from: the daemon's API, or the same answers stored in a report.

function apiSource() {
  const ask = (path) => async (query = {}) => {
    const response = await fetch(`api/${path}?${new URLSearchParams(query)}`, { signal: AbortSignal.timeout(15000) });
    if (response.status === 404) return null;
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  };
  return { live: true, status: ask("status"), sensors: ask("sensors"), sensor: ask("sensor"), graph: ask("graph") };
}

function reportSource({ status, details, graphs }) {
  const byName = new Map(details.map((detail) => [detail.sensor.name, detail]));
  return {
    live: false,
    status: () => status,
    sensors({ search, network, limit }) {
      const words = search.toLowerCase().split(/\s+/);
      const found = details.map(({ sensor }) => sensor).filter((sensor) => {
        const text = [sensor.name, sensor.network, sensor.state, ...Object.keys({ ...sensor.reasons, ...sensor.suspicions })].join(" ").toLowerCase();
        return (!network || sensor.network === network) && words.every((word) => text.includes(word));
      });
      return { total: found.length, sensors: found.slice(0, limit) };
    },
    sensor({ name }) {
      const detail = byName.get(name);
      return detail && { ...detail, neighbours: detail.neighbours.map((other) => byName.get(other)) };
    },
    graph: ({ network }) => graphs.find((graph) => graph.network === network),
  };
}

const stored = document.getElementById("report");
const source = stored ? reportSource(JSON.parse(stored.textContent)) : apiSource();
