// The totals, the failures over time, and the bars.
/* global byId, make, visible, formatCount, formatTime, formatSpan, addressWith, linkTo */
/* exported classTag, drawTotals, drawHistory, drawBars */
"use strict";

/** @type {typeof import("chart.js").Chart} */
const ChartLibrary = /** @type {any} */ (window).Chart;
/** @type {import("chart.js").Chart<"bar"> | undefined} */
let historyChart;

/** @param {string} name Of a variable in style.css. */
function themeColour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/** @param {string | null} name */
function classColour(name) {
  return (/^[A-Z_]+$/.test(name || "") && themeColour(name || "")) || themeColour("other-class");
}

/** @param {string} name */
function classTag(name) {
  const dot = make("i", "dot");
  dot.style.background = classColour(name);
  return make("span", "class", dot, visible(name) || "(unknown)");
}

/** @param {View} view */
function drawTotals({ totals }) {
  /** @type {[keyof Tally, string, string][]} */
  const kinds = [
    ["denied", "Denied", "Attempts that the kernel refused"],
    ["tripwires", "Tripwires", "Denials that set off a tripwire"],
    ["audited", "Would be denied", "Audit mode let these through"],
    ["lost", "Lost", "Denied and counted, but their records were lost"],
    ["quiet", "Quiet", "Refusals that a profile expects"],
    ["allowed", "Allowed", "Allowed actions that were recorded"],
  ];
  byId("totals").replaceChildren(...kinds.map(([kind, title, meaning]) => {
    /** @type {Changes} */
    const changes = kind === "tripwires" ? { class: "TRIPWIRE" } : { show: kind };
    const tile = linkTo(changes, `card ${kind} ${totals[kind] ? "" : "zero"}`, make("small", "", title),
      make("b", "", formatCount(totals[kind])));
    tile.title = meaning;
    if (kind !== "tripwires") tile.addEventListener("click", () => byId("events").scrollIntoView());
    return tile;
  }));
}

/**
 * @param {View["history"]} history
 * @returns {import("chart.js").ChartOptions<"bar">}
 */
function historyOptions({ start, width, series }) {
  const timeOf = (/** @type {number} */ index) => start + index * width;
  const spansDays = width * series[0].counts.length > 864e8;
  const first = width >= 864e8 ? 0 : spansDays ? 5 : 11;
  const last = width >= 864e8 ? 10 : width >= 6e7 ? 16 : width >= 1e6 ? 19 : 23;
  const callback = (/** @type {string | number} */ index) => formatTime(timeOf(Number(index))).slice(first, last);
  const color = themeColour("dim");
  return {
    animation: false,
    maintainAspectRatio: false,
    interaction: { mode: "index", intersect: false },
    onClick: (event, [bar]) => {
      if (bar) location.hash = addressWith({ from: timeOf(bar.index), until: timeOf(bar.index + 1) });
    },
    scales: {
      x: {
        stacked: true,
        grid: { display: false, borderColor: themeColour("line") },
        ticks: { color, maxRotation: 0, autoSkipPadding: 48, callback },
      },
      y: {
        stacked: true,
        grid: { color: themeColour("line"), drawBorder: false },
        ticks: { color, precision: 0, maxTicksLimit: 5 },
      },
    },
    plugins: {
      legend: { display: false },
      tooltip: {
        filter: (item) => item.parsed.y > 0,
        callbacks: { title: (items) => (items.length ? `${formatTime(timeOf(items[0].dataIndex))} UTC` : "") },
      },
    },
  };
}

/** @param {View} view */
function drawHistory({ history }) {
  const isEmpty = !history.series.length;
  byId("plot").hidden = byId("bars").hidden = isEmpty;
  byId("history-none").hidden = !isEmpty;
  const audit = history.series.some((one) => one.audited) ? " · faint: let through by audit mode" : "";
  byId("history-note").textContent = isEmpty ? "" : `per ${formatSpan(history.width)}, UTC${audit} · click to zoom in`;
  if (isEmpty) return;
  const stacked = history.series.slice().sort((one, other) => Number(one.audited) - Number(other.audited));
  const data = {
    labels: history.series[0].counts.map((count, index) => index),
    datasets: stacked.map(({ label, audited, counts }) => ({
      label: `${label === null ? "other classes" : visible(label) || "(unknown)"}${audited ? " (audit)" : ""}`,
      data: counts,
      backgroundColor: classColour(label) + (audited ? "66" : ""),
      maxBarThickness: 36,
      categoryPercentage: 0.9,
    })),
  };
  const options = historyOptions(history);
  if (historyChart) {
    Object.assign(historyChart, { data, options }).update();
    return;
  }
  ChartLibrary.defaults.font.family = getComputedStyle(document.body).fontFamily;
  historyChart = new ChartLibrary(/** @type {HTMLCanvasElement} */ (byId("chart")), { type: "bar", data, options });
}

/**
 * @param {Axis} axis
 * @param {Bars["top"][0]} bar
 * @param {number} longest
 */
function makeBar(axis, { label, denied, audited }, longest) {
  const parts = [denied, audited].map((count, isAudit) => {
    const part = make("i", isAudit ? "audited" : "");
    part.style.width = `${(count / longest) * 100}%`;
    part.hidden = !count;
    if (axis === "class") part.style.background = classColour(label);
    return part;
  });
  const text = visible(label) || "(unknown)";
  const link = linkTo({ [axis]: label }, "bar",
    axis === "class" ? classTag(label) : make("span", "path", make("bdi", "", text)),
    make("b", "", formatCount(denied + audited)), make("span", "track", ...parts));
  link.title = `${text}\n${formatCount(denied)} denied${audited ? `, ${formatCount(audited)} in audit mode` : ""}`;
  return link;
}

/** @param {View} view */
function drawBars({ bars, totals, status }) {
  byId("by-host").hidden = !status.fleet && bars.host.distinct < 2;
  for (const axis of /** @type {Axis[]} */ (["host", "class", "rule", "program", "target"])) {
    const { top, distinct } = bars[axis];
    const lengths = top.map((bar) => bar.denied + bar.audited);
    const rest = lengths.reduce((left, length) => left - length, totals.denied + totals.audited);
    const others = distinct > top.length ? `${formatCount(distinct - top.length)} others` : "older records";
    byId(`by-${axis}`).replaceChildren(make("h2", "", `By ${axis}`),
      ...top.map((bar) => makeBar(axis, bar, lengths[0])),
      ...(rest > 0 ? [make("p", "rest", `and ${formatCount(rest)} in ${others}`)] : []));
  }
}
