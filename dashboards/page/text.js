// Making elements, and spelling values. What a log holds only ever becomes a text node.
/* exported byId, make, visible, formatCount, plural, formatTime, formatSpan, commandLine, detailsOf */
"use strict";

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} classes
 * @param {(Node | string)[]} children
 */
function make(tag, classes = "", ...children) {
  const element = document.createElement(tag);
  if (classes) element.className = classes;
  element.append(...children);
  return element;
}

/**
 * Spells out the characters that cannot be seen, or that reorder a line.
 * @param {string} text
 */
function visible(text) {
  return text.replace(/[\p{Cc}\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff]/gu, (character) => {
    const code = character.charCodeAt(0);
    return code < 0x80 ? `\\x${code.toString(16).padStart(2, "0")}` : `\\u${code.toString(16).padStart(4, "0")}`;
  });
}

/** @param {number} count */
function formatCount(count) {
  return count.toLocaleString("en-US");
}

/**
 * @param {number} count
 * @param {string} noun
 */
function plural(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * "2026-01-02 03:04:05.678", in UTC as the log is.
 * @param {number} time
 */
function formatTime(time) {
  const date = new Date(time / 1000);
  return isNaN(date.getTime()) ? "" : date.toISOString().slice(0, -1).replace("T", " ");
}

/** @param {number} span In microseconds. */
function formatSpan(span) {
  /** @type {[number, string][]} */
  const units = [[864e8, "d"], [36e8, "h"], [6e7, "min"], [1e6, "s"]];
  const [size, unit] = units.find(([least]) => span >= least) || [1e3, "ms"];
  return `${Number((span / size).toFixed(1))} ${unit}`;
}

/** @param {unknown} words */
function commandLine(words) {
  if (!Array.isArray(words)) return "";
  const quote = (/** @type {string} */ word) =>
    /^[\w+./:@,=%-]+$/.test(word) ? word : `'${word.replace(/'/g, "'\\''")}'`;
  return words.map(String).map(quote).join(" ");
}

/**
 * @param {LogEvent | undefined} event
 * @returns {Record<string, unknown>}
 */
function detailsOf(event) {
  return event ? JSON.parse(event.detail) : {};
}
