// The filter lives in the address's fragment, so that links and the back button work.
/* global byId, make, visible, formatTime */
/* exported currentFilter, addressWith, linkTo, sandboxLink, drawChips */
"use strict";

/** @typedef {Record<string, string | number | null>} Changes A null takes that part of the filter away. */

/** With the defaults filled in: one sandbox is shown as a timeline. */
function currentFilter() {
  const filter = new URLSearchParams(location.hash.slice(1));
  const isTimeline = filter.has("sandbox");
  if (!filter.has("show")) filter.set("show", isTimeline ? "all" : "failures");
  if (!filter.has("order")) filter.set("order", isTimeline ? "oldest" : "newest");
  return filter;
}

/** @param {Changes} changes */
function addressWith(changes) {
  const filter = new URLSearchParams(location.hash.slice(1));
  filter.delete("offset");
  for (const [key, value] of Object.entries(changes)) {
    if (value === null) filter.delete(key);
    else filter.set(key, String(value));
  }
  return `#${filter}`;
}

/**
 * @param {Changes} changes
 * @param {string} classes
 * @param {(Node | string)[]} children
 */
function linkTo(changes, classes, ...children) {
  const link = make("a", classes, ...children);
  link.href = addressWith(changes);
  return link;
}

/**
 * Leads to the whole timeline, whatever the filter was.
 * @param {string} id
 * @param {string} name
 */
function sandboxLink(id, name) {
  // In a fleet, an id is followed by @ and the host.
  const [own, ...host] = id.split("@");
  const link = make("a", "sandbox", visible([name || own, ...host].join("@")));
  link.href = `#${new URLSearchParams({ sandbox: id })}`;
  link.title = `The timeline of ${visible(id)}`;
  return link;
}

/** @param {URLSearchParams} filter */
function drawChips(filter) {
  const keys = ["host", "sandbox", "class", "rule", "program", "target", "from", "until", "search"];
  const chips = keys.filter((key) => filter.has(key)).map((key) => {
    const value = filter.get(key) || "";
    const shown = key === "from" || key === "until" ? formatTime(Number(value)) : visible(value) || "(unknown)";
    const chip = linkTo({ [key]: null }, "chip", make("small", "", key), make("span", "", shown), "×");
    chip.title = "Remove this filter";
    return chip;
  });
  const clear = make("a", "", "Show everything");
  clear.href = "#";
  byId("chips").replaceChildren(...chips, ...(chips.length ? [clear] : []));
}
