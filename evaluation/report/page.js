"use strict";
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const PALETTE = ["#2a78d6", "#eb6834", "#1baf7a", "#8456c9", "#d9a000", "#e0559b", "#17a2b8", "#8c564b", "#6b8e23", "#c62f3e"];
const INK = "#1b2230", FAINT = "#d3d7de", FIRST_SHOWN = 6;
const AXIS = { gridcolor: "#eef0f3", zerolinecolor: "#aab0bb", automargin: true, ticklabelstandoff: 4 };
const benchmark = data.policies.benchmark;
const labels = data.order.slice(0, -1);
const colours = new Map(labels.slice(0, FIRST_SHOWN).map((label, i) => [label, PALETTE[i]]));

// Plotly reads tags in names, and names come from the user's files.
const asText = (name) => name.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const colourOf = (label) => (label === "benchmark" ? INK : colours.get(label) ?? FAINT);
const time = { type: data.dated ? "date" : "linear" };

function draw(id, traces, x, y, more = {}) {
  const layout = {
    margin: { l: 8, r: 8, t: 12, b: 8 },
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#5b6474" },
    xaxis: { ...AXIS, ...x },
    yaxis: { ...AXIS, ...y },
    showlegend: false,
    legend: { orientation: "h", traceorder: "normal", y: 1, yanchor: "bottom" },
    hovermode: "x unified",
    hoverlabel: { namelength: 40 },
    // On a touch screen, a drag must scroll the page.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    ...more,
  };
  Plotly.react(id, traces, layout, { responsive: true, displayModeBar: false, showTips: false });
}

// A line for each policy. Those not chosen are a faint backdrop, cut off where they leave the others' range.
function compare(id, x, valuesOf, xAxis, yAxis, more) {
  const others = labels.filter((label) => !colours.has(label));
  const traces = [...(more?.backdrop === false ? [] : others), ...colours.keys(), "benchmark"]
    .map((label) => ({
      x,
      y: valuesOf(data.policies[label]),
      name: asText(label),
      mode: x.length > 1 ? "lines" : "markers",
      line: { color: colourOf(label), width: colours.has(label) ? 1.7 : 1 },
      hoverinfo: others.includes(label) ? "skip" : "all",
    }))
    .filter((trace) => trace.y);
  const logarithmic = yAxis.type === "log";
  const shown = traces
    .filter((trace) => trace.hoverinfo !== "skip")
    .flatMap((trace) => trace.y)
    .filter((value) => value !== null)
    .map((value) => (logarithmic ? Math.log10(value) : value))
    .filter(Number.isFinite);
  const low = shown.reduce((a, b) => Math.min(a, b), 0), high = shown.reduce((a, b) => Math.max(a, b), 0);
  const pad = (high - low) * 0.04 || 0.01;
  // Left alone, a log axis of a few decades labels every digit.
  const ticks = logarithmic && high - low > 0.9 && high - low < 4 ? { dtick: "D2" } : {};
  draw(id, traces, xAxis, { range: [low - pad, high + pad], ...ticks, ...yAxis }, { shapes: more?.shapes ?? [] });
}

const upright = (x) => ({ type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line: { color: INK, width: 1, dash: "dot" } });

function drawComparisons() {
  const log = { type: "log", tickformat: ",.7~g", hoverformat: ",.4~r" };
  compare("wealth", data.days, (own) => own.wealth, time, log);
  compare("lead", data.days, (own) => own.wealth.map((value, i) => value / benchmark.wealth[i]), time, log);
  compare("drawdown", data.days, (own) => own.drawdown, time, { tickformat: "~%", hoverformat: ".1%" }, { backdrop: false });
  compare("turnover", data.turnoverDays, (own) => own.turnover, time, { hoverformat: ".1f" }, { backdrop: false });
  const most = Math.max(50, 2 * data.cost);
  const costs = Array.from({ length: 51 }, (_, i) => (i * most) / 50);
  compare(
    "costs",
    costs,
    ({ costLine: [free, perBp] = [0, 0] }) => costs.map((cost) => free - cost * perBp),
    { ticksuffix: " bp", zeroline: false },
    { tickformat: "+~%", hoverformat: "+.2%" },
    { backdrop: false, shapes: data.cost === null ? [] : [upright(data.cost)] },
  );
  if (!data.capitals.length) return;
  compare(
    "capacity",
    data.capitals,
    (own) => own.capacity ?? data.capitals.map(() => 0),
    { type: "log", dtick: 1, exponentformat: "B" },
    { tickformat: "+~%", hoverformat: "+.2%" },
    { backdrop: false, shapes: [upright(data.capital)] },
  );
}

function addChip(label) {
  const chip = byId("chips").appendChild(document.createElement("button"));
  chip.textContent = label;
  chip.disabled = label === "benchmark";
  const paint = () => {
    chip.style.setProperty("--colour", colourOf(label));
    chip.setAttribute("aria-pressed", colourOf(label) !== FAINT);
  };
  chip.onclick = () => {
    const unused = PALETTE.find((colour) => ![...colours.values()].includes(colour));
    if (!colours.delete(label)) colours.set(label, unused ?? PALETTE[colours.size % PALETTE.length]);
    paint();
    drawComparisons();
  };
  paint();
}

function drawWeights(label) {
  const { bands, held } = data.policies[label].weights;
  // In a book of thousands the rest would leave the named positions too thin to see.
  const size = (band) => band.long.reduce((sum, weight, i) => sum + weight - (band.short?.[i] ?? 0), 0);
  const rest = bands[PALETTE.length];
  const crowded = rest && size(rest) > 0.85 * bands.reduce((sum, band) => sum + size(band), 0);
  byId("held").textContent =
    `Assets held on an average day: ${held.toLocaleString("en")}.` +
    (crowded ? ` The rest are most of the book: click “${rest.name}” to draw them.` : "");
  const traces = bands.flatMap((band, i) =>
    ["long", "short"].filter((side) => band[side]).map((side) => ({
      x: data.weightDays,
      y: band[side],
      name: asText(band.name),
      stackgroup: side,
      visible: crowded && band === rest ? "legendonly" : true,
      legendgroup: String(i),
      showlegend: side === "long",
      mode: "lines",
      line: { width: 0, color: PALETTE[i] ?? FAINT },
      fillcolor: PALETTE[i] ?? FAINT,
    })),
  );
  draw("weights", traces, time, { tickformat: "~%", hoverformat: ".2%" }, { showlegend: true });
}

function drawSeeds() {
  const traces = Object.entries(data.seeds).flatMap(([label, sharpes]) => [
    { x: sharpes, y: sharpes.map(() => label), text: sharpes.map((_, i) => `seed ${i}`), marker: { color: PALETTE[0], size: 10, opacity: 0.6 } },
    { x: [data.policies[label].sharpe], y: [label], text: ["mean of the weights"], marker: { color: INK, size: 12, symbol: "diamond-open" } },
  ]);
  const shapes = benchmark.sharpe === null ? [] : [upright(benchmark.sharpe)];
  const dots = traces.map((trace) => ({ ...trace, mode: "markers", hoverinfo: "x+text" }));
  draw("seeds", dots, { title: { text: "Sharpe ratio" }, hoverformat: ".3f" }, { type: "category" }, { hovermode: "closest", shapes });
}

function drawCurves(label) {
  const { x, y, lines } = data.curves[label];
  const traces = lines.flatMap((line, i) => {
    const curves = ["training", "validation"].filter((kind) => line[kind]).map((kind) => ({
      x: line.x,
      y: line[kind],
      name: kind,
      yaxis: kind === "training" ? "y" : "y2",
      text: line.name,
      legendgroup: kind,
      showlegend: i === 0,
      mode: line.x.length > 1 ? "lines" : "markers",
      line: { color: PALETTE[kind === "training" ? 0 : 1], width: lines.length > 5 ? 1 : 1.6 },
    }));
    const kept = { x: [line.x[line.kept]], y: [curves.at(-1)?.y[line.kept]], yaxis: curves.at(-1)?.yaxis, name: "kept", text: line.name };
    return [...curves, { ...kept, showlegend: false, mode: "markers", marker: { color: INK, size: 10, symbol: "circle-open" } }];
  });
  // Exploration puts training's reward on another scale than validation's, so each has its own panel.
  const panel = (domain) => ({ ...AXIS, domain, title: { text: y }, exponentformat: "e" });
  const validated = lines.some((line) => line.validation);
  const more = { showlegend: true, hovermode: "closest", yaxis2: panel([0.54, 1]) };
  draw("curves", traces, { title: { text: x } }, panel([0, validated ? 0.46 : 1]), more);
}

function drawMembers(label) {
  const { assets, weights, of } = data.members[label];
  byId("members-shown").textContent = `Assets shown: ${assets.length} of the ${of.toLocaleString("en")} that they hold.`;
  const map = {
    type: "heatmap",
    x: assets.map(asText),
    z: weights,
    zmin: 0,
    zmax: Math.max(...weights.flat()),
    colorscale: [[0, "#fff"], [1, "#14498c"]],
    colorbar: { tickformat: "~%", thickness: 10, outlinewidth: 0 },
    hovertemplate: "member %{y}, %{x}: %{z:.1%}<extra></extra>",
  };
  draw("members", [map], { type: "category" }, { title: { text: "Member" }, zeroline: false }, { hovermode: "closest" });
}

function showModel(model) {
  for (const row of byId("factors").tBodies[0].rows) row.hidden = row.dataset.model !== model;
}

function follow(id, drawOne) {
  const select = byId(`${id}-choice`);
  if (!select) return;
  select.onchange = () => drawOne(select.value);
  drawOne(select.value);
}

function sortBy(heading) {
  const table = heading.closest("table"), column = heading.cellIndex;
  const sign = heading.getAttribute("aria-sort") === "descending" ? 1 : -1;
  for (const other of table.tHead.rows[0].cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const text = (row) => row.cells[column].dataset.value;
  const number = (row) => (column ? Number(text(row).replace("inf", "Infinity")) : NaN);
  // Missing figures stay last either way.
  const rows = [...table.tBodies[0].rows].sort(
    (a, b) => isNaN(number(a)) - isNaN(number(b)) || sign * (number(a) - number(b) || text(a).localeCompare(text(b), "en", { numeric: true })),
  );
  table.tBodies[0].append(...rows);
}

for (const button of document.querySelectorAll("thead button")) button.onclick = () => sortBy(button.parentElement);
data.order.forEach(addChip);
drawComparisons();
follow("weights", drawWeights);
follow("curves", drawCurves);
follow("members", drawMembers);
follow("factors", showModel);
if (byId("seeds")) drawSeeds();
