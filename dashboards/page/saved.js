// Makes views from the rows inside a saved page, as view.c does from those in the server.
/* exported savedViews */
"use strict";

/** @typedef {LogEvent & {isSum: boolean}} Row */

/** @type {Axis[]} */
const AXES = ["host", "class", "rule", "program", "target"];
const FIELDS = ["sandbox", ...AXES, "type", "op", "detail"];

/** @param {Saved} saved */
function unpackRows(saved) {
  const outcomes = ["denied", "audited", "lost", "quiet", "allowed", "note"];
  const marks = ["", "tripwire", "start", "state"];
  return saved.rows.map(([time, count, seq, pid, outcome, mark, isSum, ...numbers]) => {
    const labels = Object.fromEntries(FIELDS.map((field, at) => [field, saved.labels[field][numbers[at]]]));
    const row = { time, count, seq, pid, outcome: outcomes[outcome], mark: marks[mark], isSum: isSum > 0, ...labels };
    return /** @type {Row} */ (row);
  });
}

/**
 * @param {Row[]} rows
 * @param {URLSearchParams} filter
 */
function selectRows(rows, filter) {
  // As in the server, only ASCII letters have a case.
  const lower = (/** @type {string} */ text) => text.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());
  const search = lower(filter.get("search") || "");
  const from = Number(filter.get("from"));
  const until = Number(filter.get("until")) || Infinity;
  const wanted = ["sandbox", ...AXES].filter((field) => filter.has(field));
  return rows.filter((row) => {
    const labels = /** @type {Record<string, any>} */ (row);
    return row.time >= from && row.time < until && wanted.every((field) => labels[field] === filter.get(field)) &&
      (!search || FIELDS.some((field) => lower(labels[field] || "").includes(search)));
  });
}

/**
 * @template Key
 * @param {Row[]} rows
 * @param {(row: Row) => Key} keyOf
 */
function groupRows(rows, keyOf) {
  /** @type {Map<Key, Row[]>} */
  const groups = new Map();
  for (const row of rows) {
    const group = groups.get(keyOf(row));
    if (group) group.push(row);
    else groups.set(keyOf(row), [row]);
  }
  return groups;
}

/** @param {Row[]} rows */
function tallyRows(rows) {
  const tally = { denied: 0, audited: 0, lost: 0, quiet: 0, allowed: 0, tripwires: 0 };
  for (const row of rows) {
    if (row.outcome !== "note") tally[row.outcome] += row.count;
    if (row.mark === "tripwire") tally.tripwires += row.count;
  }
  return tally;
}

/**
 * @param {Row[]} failures
 * @param {Axis} axis
 * @returns {Bars}
 */
function countBars(failures, axis) {
  const bars = [...groupRows(failures, (row) => row[axis])]
    .filter(([label]) => label !== null)
    .map(([label, rows]) => ({ label, ...tallyRows(rows) }))
    .sort((one, other) =>
      other.denied + other.audited - one.denied - one.audited || (one.label < other.label ? -1 : 1));
  return { distinct: bars.length, top: bars.slice(0, axis === "class" ? 16 : 8) };
}

/**
 * @param {Row[]} rows
 * @param {Row[]} failures
 * @param {string[]} classes
 * @param {number} sumWidth
 */
function countHistory(rows, failures, classes, sumWidth) {
  const factors = [5, 2, 5, 2, 5, 2, 5, 2, 3, 2, 5, 2, 3, 2, 3, 2, 2, 2];
  const [first, last] = rows.length ? [rows[0].time, rows[rows.length - 1].time] : [0, 0];
  let width = 1000;
  const bucketOf = (/** @type {number} */ time) => Math.floor(time / width) - Math.floor(first / width);
  while (bucketOf(last) >= 120) width *= factors.shift() || 2;
  if (failures.some((row) => row.isSum)) width = Math.max(width, sumWidth);
  const byClass = groupRows(failures, (row) => (classes.includes(row.class) ? row.class : null));
  const series = [...classes, null].flatMap((label) => [false, true].map((audited) => {
    const counts = new Array(bucketOf(last) + 1).fill(0);
    for (const row of byClass.get(label) || [])
      if ((row.outcome === "audited") === audited) counts[bucketOf(row.time)] += row.count;
    return { label, audited, counts };
  }));
  return { start: first - (first % width), width, series: series.filter((one) => one.counts.some(Boolean)) };
}

/**
 * @param {Row[]} rows
 * @param {URLSearchParams} filter
 */
function listRows(rows, filter) {
  const show = filter.get("show");
  const outcomes = show === "failures" ? ["denied", "audited", "lost"] : [show];
  const listed = rows.filter((row) => !row.isSum && (show === "all" || outcomes.includes(row.outcome)));
  if (filter.get("order") !== "oldest") listed.reverse();
  const offset = Number(filter.get("offset"));
  return { events: listed.slice(offset, offset + 100), listed: listed.length };
}

/**
 * @param {Saved} saved
 * @returns {(filter: URLSearchParams) => View}
 */
function savedViews(saved) {
  const all = unpackRows(saved);
  const latest = (/** @type {string} */ mark) =>
    new Map(all.filter((row) => row.mark === mark).map((row) => [row.sandbox, row]));
  const [starts, states] = [latest("start"), latest("state")];
  for (const row of all) row.name = (starts.get(row.sandbox) || { target: "" }).target;

  return (filter) => {
    const rows = selectRows(all, filter);
    const view = { ...saved.overview, summed: saved.summed, ...listRows(rows, filter) };
    if (rows.length === all.length) return view;
    const failures = rows.filter((row) => row.count && (row.outcome === "denied" || row.outcome === "audited"));
    const bars = Object.fromEntries(AXES.map((axis) => [axis, countBars(failures, axis)]));
    const newestFirst = rows.slice().reverse();
    const sandboxes = [...groupRows(newestFirst.filter((row) => row.sandbox), (row) => row.sandbox)];
    return {
      ...view,
      bars: /** @type {View["bars"]} */ (bars),
      totals: { ...tallyRows(rows), sandboxes: sandboxes.length },
      history: countHistory(rows, failures, bars.class.top.map((bar) => bar.label), saved.sumWidth),
      sandboxes: sandboxes.slice(0, 100).map(([id, own]) =>
        ({ id, last: own[0].time, start: starts.get(id), state: states.get(id), ...tallyRows(own) })),
      tripwires: newestFirst.filter((row) => row.mark === "tripwire" && !row.isSum).slice(0, 20),
    };
  };
}
