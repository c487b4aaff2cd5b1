// The shapes of what the server sends. Only tsc reads this file. Times are in microseconds since 1970,
// and a label of null stands for names that a sum did not keep.

/** @typedef {"denied" | "audited" | "lost" | "quiet" | "allowed"} Counted */
/** @typedef {"host" | "class" | "rule" | "program" | "target"} Axis */
/** @typedef {Record<Counted | "tripwires", number>} Tally */

/**
 * @typedef {object} LogEvent
 * @property {number} time
 * @property {number} count
 * @property {number} seq
 * @property {number} pid
 * @property {Counted | "note"} outcome
 * @property {"" | "tripwire" | "start" | "state"} mark
 * @property {string} sandbox
 * @property {string} name The sandbox's, if it has one.
 * @property {string} host
 * @property {string} class
 * @property {string} rule
 * @property {string} program
 * @property {string} target
 * @property {string} type
 * @property {string} op
 * @property {string} detail The record's other members, as JSON.
 */

/** @typedef {Tally & {id: string, last: number, start?: LogEvent, state?: LogEvent}} Sandbox */
/** @typedef {{distinct: number, top: {label: string, denied: number, audited: number}[]}} Bars */
/** @typedef {{label: string | null, audited: boolean, counts: number[]}} Series */

/**
 * @typedef {object} View
 * @property {{sources?: string[], filters?: string[], fleet?: boolean, state?: string, skipped?: number}} status
 * @property {number} records In the whole log.
 * @property {number} summed How many of them are counted, but no longer held.
 * @property {Tally & {sandboxes: number}} totals
 * @property {{start: number, width: number, series: Series[]}} history
 * @property {Record<Axis, Bars>} bars
 * @property {Sandbox[]} sandboxes
 * @property {LogEvent[]} tripwires
 * @property {LogEvent[]} events One page of them.
 * @property {number} listed How many there are on all pages.
 */

/**
 * @typedef {object} Saved
 * @property {View} overview With no filter and no events, made before anything was left out of `rows`.
 * @property {number} summed
 * @property {number} sumWidth The span of time that a sum covers.
 * @property {Record<string, (string | null)[]>} labels
 * @property {number[][]} rows Time, count, seq, pid, outcome, mark, whether it is a sum, and each label.
 */
