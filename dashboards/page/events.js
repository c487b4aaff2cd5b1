// The table of events, which for one sandbox is its timeline.
/* global byId, make, visible, formatCount, formatTime, commandLine, detailsOf */
/* global linkTo, sandboxLink, classTag, makeTable */
/* exported drawEvents */
"use strict";

const PAGE_LENGTH = 100;
/** @type {Set<string>} The events whose details are showing. */
const openEvents = new Set();

/** @param {string} path */
function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

/**
 * What the event was about, in a line.
 * @param {LogEvent} event
 */
function describeEvent(event) {
  const details = detailsOf(event);
  if (event.type === "loss" && event.op === "missing")
    return `${formatCount(Number(details.records))} records of ${event.host} never reached the server`;
  if (event.type === "loss" && (event.op === "torn" || event.op === "unwritten"))
    return "records of the host's log were lost; `picket verify` says which";
  if (event.type === "loss")
    return `${formatCount(event.count)} denied and ${details.allowed || 0} allowed have no record`;
  if (details.command) return commandLine(details.command);
  if (Array.isArray(details.argv)) {
    // A program can be started under any name.
    const isAlias = baseName(String(details.argv[0])) !== baseName(event.target);
    return `${isAlias ? `[${baseName(event.target)}] ` : ""}${commandLine(details.argv)}`;
  }
  if (details.to) return `${event.target} → ${details.to}`;
  if (event.type === "net" && details.name && details.name !== event.target) return `${details.name} (${event.target})`;
  if (event.op === "end")
    return `${details.reason || ""}${details.status === undefined ? "" : `, status ${details.status}`}`;
  return event.target || String(details.summary || details.policyFile || "");
}

/**
 * @param {LogEvent} event
 * @param {number} columns
 */
function makeDetails(event, columns) {
  const { seq, host, sandbox, type, op, rule, count } = event;
  const fields = {
    time: `${formatTime(event.time)} UTC`, seq, host, sandbox, type, op,
    target: event.mark === "start" ? "" : event.target, class: event.class, rule, count, exe: event.program,
    pid: event.pid || "", ...detailsOf(event),
  };
  const spell = (/** @type {unknown} */ value) => (typeof value === "string" ? value : JSON.stringify(value));
  const entries = Object.entries(fields).filter(([, value]) => value !== "").flatMap(([name, value]) =>
    [make("dt", "", visible(name)), make("dd", "", visible(spell(value)))]);
  const cell = make("td", "", make("dl", "", ...entries));
  cell.colSpan = columns;
  return make("tr", "details", cell);
}

/**
 * @param {LogEvent} event
 * @param {number | undefined} origin When the sandbox started, in a timeline that knows.
 * @param {boolean} isTimeline
 */
function makeEventRows(event, origin, isTimeline) {
  const program = visible(baseName(event.program));
  const outcome = event.mark === "tripwire" ? "tripwires" : event.outcome;
  const time = origin ? `${((event.time - origin) / 1e6).toFixed(3)} s` : formatTime(event.time).slice(5);
  const row = make("tr", `event ${outcome}`,
    make("td", "time", time),
    ...(isTimeline ? [] : [make("td", "", sandboxLink(event.sandbox, event.name))]),
    make("td", "", make("span", `tag ${outcome}`, event.outcome === "note" ? visible(event.type) : event.outcome)),
    make("td", "", program, isTimeline && event.pid ? make("small", "", ` ${event.pid}`) : ""),
    make("td", "op", visible(event.op)),
    make("td", "code what", visible(describeEvent(event))),
    make("td", "", event.class ? classTag(event.class) : ""),
    make("td", "number", event.count > 1 ? `×${formatCount(event.count)}` : ""));
  const key = `${event.time} ${event.host} ${event.seq}`;
  const details = makeDetails(event, row.cells.length);
  const toggle = (/** @type {Event} */ { target }) => {
    if (target instanceof HTMLAnchorElement) return;
    details.hidden = openEvents.delete(key);
    if (!details.hidden) openEvents.add(key);
  };
  details.hidden = !openEvents.has(key);
  row.tabIndex = 0;
  row.addEventListener("click", toggle);
  row.addEventListener("keydown", (press) => press.key === "Enter" && toggle(press));
  return [row, details];
}

/**
 * @param {URLSearchParams} filter
 * @param {string} key
 * @param {string[]} values
 */
function makeChoices(filter, key, values) {
  const links = values.map((value) => linkTo({ [key]: value }, filter.get(key) === value ? "chosen" : "", value));
  return make("nav", "choices", ...links);
}

/**
 * @param {number} offset
 * @param {View} view
 */
function makePager(offset, { events, listed }) {
  const step = (/** @type {number} */ to, /** @type {string} */ text) =>
    to > -PAGE_LENGTH && to < listed ? linkTo({ offset: Math.max(to, 0) }, "", text) : make("span", "", text);
  const range = events.length ? `${formatCount(offset + 1)}–${formatCount(offset + events.length)} of ` : "";
  return make("nav", "pager", step(offset - PAGE_LENGTH, "‹ Previous"),
    make("b", "", range + formatCount(listed)), step(offset + PAGE_LENGTH, "Next ›"));
}

/**
 * @param {View} view
 * @param {URLSearchParams} filter
 */
function drawEvents(view, filter) {
  const isTimeline = filter.has("sandbox");
  const start = isTimeline && view.sandboxes.length ? view.sandboxes[0].start : undefined;
  const headings = [start ? "After start" : "Time (UTC)", ...(isTimeline ? [] : ["Sandbox"]), "Verdict", "Program",
    "Action", "Target", "Class", "Count"];
  const rows = view.events.flatMap((event) => makeEventRows(event, start && start.time, isTimeline));
  const offset = Number(filter.get("offset"));
  byId("events").replaceChildren(
    make("div", "heading", make("h2", "", isTimeline ? "Timeline" : "Events"),
      makeChoices(filter, "show", ["failures", "denied", "audited", "lost", "quiet", "allowed", "all"]),
      makeChoices(filter, "order", ["newest", "oldest"]), makePager(offset, view)),
    rows.length ? make("div", "wide", makeTable(headings, rows)) : make("p", "none", "No event matches."),
    view.listed > PAGE_LENGTH ? makePager(offset, view) : "");
}
