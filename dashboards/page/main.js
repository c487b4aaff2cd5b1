// Gets a view for the filter, from the server or from the page itself, and draws it.
/* global byId, make, visible, plural, commandLine, currentFilter, addressWith, drawChips, savedViews */
/* global drawTotals, drawHistory, drawBars, drawSandboxes, drawSubject, drawTripwires, drawEvents */
"use strict";

const STATE_NAMES = new Map([
  ["reading", "Reading"],
  ["following", "Live"],
  ["complete", "Read to the end"],
  ["no-daemon", "The daemon is down"],
  ["no-server", "The fleet's server is down"],
  ["saved", "Saved report"],
  ["paused", "Paused"],
  ["disconnected", "Not connected"],
]);
const savedElement = document.getElementById("saved");
const savedView = savedElement && savedViews(JSON.parse(savedElement.textContent || ""));
const searchBox = /** @type {HTMLInputElement} */ (byId("search"));

/** @type {EventSource | undefined} */
let stream;
/** @type {View | undefined} */
let latestView;
let isPaused = false;
let isPressed = false;
let isDrawn = true;
let searchTimer = 0;

/** @param {string} state */
function drawState(state) {
  byId("state").className = state;
  byId("state").textContent = STATE_NAMES.get(state) || "";
}

/** @param {View} view */
function drawHeader({ status, records, summed }) {
  const source = visible((status.sources || []).join(", ")) || (status.fleet ? "the fleet" : "this host's log");
  document.title = `picket · ${source}`;
  byId("source").textContent = `${source} · ${plural(records, "record")}`;
  drawState(savedView ? "saved" : isPaused ? "paused" : status.state || "reading");
  const filters = visible((status.filters || []).join(" "));
  const notes = [
    filters && `This report holds only the records chosen by ${filters}`,
    status.skipped && `Skipped ${plural(status.skipped, "line")} that could not be read as a record.`,
    summed && `${plural(summed, "older record")} are in the totals, but not listed. A filter may miss some of them.`,
  ];
  byId("notes").replaceChildren(...notes.filter(Boolean).map((note) => make("p", "", String(note))));
}

function draw() {
  if (!latestView) return;
  const [view, filter] = [latestView, currentFilter()];
  // Drawing replaces the links, which would send the keyboard back to the top of the page.
  const stops = () => [...document.querySelectorAll("main a, main [tabindex]")];
  const focused = stops().findIndex((stop) => stop === document.activeElement && stop.matches(":focus-visible"));
  isDrawn = true;
  byId("welcome").hidden = view.records > 0 || view.status.state === "reading";
  const [file] = view.status.sources || [];
  const events = file && view.status.state === "following" ? ["--events", file] : [];
  byId("first-command").textContent = visible(commandLine(["picket", "run", ...events, "--", "npm", "test"]));
  byId("content").hidden = !view.records;
  drawHeader(view);
  drawChips(filter);
  drawSubject(view, filter.get("sandbox"));
  drawTotals(view);
  drawHistory(view);
  drawBars(view);
  drawSandboxes(view);
  drawTripwires(view);
  drawEvents(view, filter);
  const successor = stops()[focused];
  if (successor instanceof HTMLElement) successor.focus({ preventScroll: true });
  document.body.dataset.shows = location.hash.slice(1);
}

/** @param {MessageEvent<string>} message */
function receive({ data }) {
  latestView = JSON.parse(data);
  isDrawn = false;
  // A link that is replaced while the button is down is never clicked.
  if (!isPressed) draw();
  if (isPaused && stream) stream.close();
}

function load() {
  const filter = currentFilter();
  if (savedView) {
    latestView = savedView(filter);
    draw();
    return;
  }
  if (stream) stream.close();
  filter.set("token", new URLSearchParams(location.search).get("token") || "");
  stream = new EventSource(`view?${filter}`);
  stream.addEventListener("message", receive);
  stream.addEventListener("error", () => drawState("disconnected"));
}

/** @param {HashChangeEvent} [change] */
function navigate(change) {
  const filter = currentFilter();
  if (!searchTimer) searchBox.value = filter.get("search") || "";
  const before = new URLSearchParams(change ? new URL(change.oldURL).hash.slice(1) : "");
  if (before.get("sandbox") !== filter.get("sandbox")) scrollTo(0, 0);
  else if (change && before.get("offset") !== filter.get("offset") && filter.has("offset"))
    byId("events").scrollIntoView();
  load();
}

function search() {
  clearTimeout(searchTimer);
  searchTimer = window.setTimeout(() => {
    searchTimer = 0;
    location.replace(addressWith({ search: searchBox.value || null }));
  }, 200);
}

function togglePause() {
  isPaused = !isPaused;
  byId("pause").textContent = isPaused ? "Resume" : "Pause";
  load();
}

function release() {
  isPressed = false;
  setTimeout(() => isDrawn || draw());
}

// A browser has only six connections to a server, so a tab that is out of sight gives its own back.
function followVisibility() {
  if (stream && document.hidden) stream.close();
  else if (stream && !isPaused) load();
}

byId("pause").hidden = Boolean(savedView);
byId("pause").addEventListener("click", togglePause);
searchBox.addEventListener("input", search);
addEventListener("hashchange", navigate);
addEventListener("pointerdown", ({ button }) => (isPressed = button === 0));
addEventListener("pointerup", release);
addEventListener("pointercancel", release);
document.addEventListener("visibilitychange", followVisibility);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
navigate();
