// The list of sandboxes, the heading of one, and the tripwires.
/* global byId, make, visible, formatCount, formatTime, formatSpan, commandLine, detailsOf, sandboxLink */
/* exported drawSandboxes, drawSubject, drawTripwires, makeTable */
"use strict";

/**
 * @param {string[]} headings Each is also its column's class.
 * @param {HTMLElement[]} rows
 */
function makeTable(headings, rows) {
  const cells = headings.map((heading) => make("th", `of-${heading.split(" ")[0].toLowerCase()}`, heading));
  return make("table", "", make("thead", "", make("tr", "", ...cells)), make("tbody", "", ...rows));
}

/**
 * Replaces a card's heading and list, and leaves the list scrolled to where it was.
 * @param {string} id
 * @param {HTMLElement} heading
 * @param {HTMLElement[]} items
 */
function drawList(id, heading, ...items) {
  const { scrollTop } = byId(id).querySelector(".scroll") || { scrollTop: 0 };
  const list = make("div", "scroll", ...items);
  byId(id).replaceChildren(heading, list);
  list.scrollTop = scrollTop;
}

/** @param {Sandbox} sandbox */
function stateTag({ start, state }) {
  const { reason, status } = detailsOf(state);
  if (!state || state.op === "thaw")
    return make("span", `tag ${start ? "allowed" : ""}`, start ? "running" : "unknown");
  if (state.op !== "end") return make("span", "tag audited", state.op === "freeze" ? "frozen" : "expired");
  const text = reason === "exited" && status !== undefined ? `exit ${status}` : String(reason || "ended");
  return make("span", `tag ${reason === "tripwire" ? "tripwires" : ""}`, visible(text));
}

/** @param {Sandbox} sandbox */
function commandOf({ start }) {
  const { command, cgroup } = detailsOf(start);
  return visible(commandLine(command) || String(cgroup || ""));
}

/** @param {View} view */
function drawSandboxes({ sandboxes, totals }) {
  const count = (/** @type {number} */ value, /** @type {string} */ kind) =>
    make("td", `number ${value ? kind : "zero"}`, formatCount(value));
  const rows = sandboxes.map((sandbox) => make("tr", "",
    make("td", "", sandboxLink(sandbox.id, sandbox.start ? sandbox.start.target : "")),
    make("td", "code", commandOf(sandbox)),
    make("td", "", stateTag(sandbox)),
    make("td", "time", formatTime(sandbox.last).slice(5, 19)),
    count(sandbox.denied, "denied"), count(sandbox.audited, "audited"), count(sandbox.allowed, "")));
  const note = (totals.sandboxes > rows.length ? `the latest ${rows.length} of ` : "") + formatCount(totals.sandboxes);
  drawList("sandboxes", make("h2", "", "Sandboxes ", make("small", "", note)), rows.length
    ? makeTable(["Sandbox", "Command", "State", "Last seen", "Denied", "Audit", "Allowed"], rows)
    : make("p", "none", "No sandbox matches."));
}

/**
 * @param {View} view
 * @param {string | null} id
 */
function drawSubject({ sandboxes: [sandbox] }, id) {
  byId("subject").hidden = id === null;
  document.body.classList.toggle("timeline", id !== null);
  if (id === null) return;
  if (!sandbox) {
    byId("subject").replaceChildren(make("h1", "", visible(id)));
    return;
  }
  const { start, state } = sandbox;
  const { context, policyFile, mode, profiles } = detailsOf(start);
  const facts = [
    ["Started", start && `${formatTime(start.time).slice(0, 19)} UTC`],
    ["Ran for", start && state && state.op === "end" && formatSpan(state.time - start.time)],
    ["Mode", mode],
    ["Workspace", Object(context).workspace],
    ["Policy", policyFile],
    ["Profiles", Array.isArray(profiles) && profiles.join(", ")],
    ["Host", start && start.host],
  ].filter(([, value]) => value);
  byId("subject").replaceChildren(
    make("h1", "", visible((start && start.target) || id), " ", stateTag(sandbox)),
    make("p", "code", commandOf(sandbox)),
    make("dl", "", ...facts.map(([name, value]) =>
      make("div", "", make("dt", "", String(name)), make("dd", "", visible(String(value)))))));
}

/** @param {View} view */
function drawTripwires({ tripwires, totals }) {
  const items = tripwires.map((event) => {
    const { tripwire, response, argv } = detailsOf(event);
    return make("div", "tripwire",
      make("p", "",
        make("b", "", visible(String(tripwire))),
        make("span", "tag tripwires", visible(String(response || "alert"))),
        make("span", "time", formatTime(event.time).slice(5, 19))),
      make("p", "", sandboxLink(event.sandbox, event.name), make("span", "op", visible(event.op))),
      make("div", "code", visible(commandLine(argv) || event.target)));
  });
  byId("tripwires").classList.toggle("empty", !items.length);
  drawList("tripwires", make("h2", "", "Tripwires ", make("small", "", formatCount(totals.tripwires))),
    ...(items.length ? items : [make("p", "none", "None was set off.")]));
}
