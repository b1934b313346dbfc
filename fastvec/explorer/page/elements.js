// The pieces that views are made of. Text enters the page only as text nodes, so no word can become markup.

import { addressWith, askingAddress } from "./address.js";
import { page } from "./data.js";
import { typedForm } from "./spelling.js";

/** @typedef {Node | string | false | null | undefined} Child */

const WHOLE_NUMBERS = new Intl.NumberFormat("en");
const RIGHT_TO_LEFT = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\u{10800}-\u{10fff}\u{1e800}-\u{1efff}]/u;

/**
 * An element. Attributes that are false or null are left out, as are such children.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number | boolean | null>} attributes
 * @param {(Child | Child[])[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value !== null) element.setAttribute(name, String(value));
  }
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/** @param {number} value */
export function whole(value) {
  return Number.isNaN(value) ? "–" : WHOLE_NUMBERS.format(value);
}

/** @param {number} value */
export function decimal(value) {
  const text = Math.abs(value) >= 1e5 ? value.toExponential(1) : value.toFixed(2);
  return text.replace("-0.00", "0.00").replace(/^-/, "−");
}

/** @param {number} share */
export function percent(share) {
  if (share > 0 && share < 0.005) return "<1%";
  return share < 1 && share >= 0.995 ? ">99%" : `${Math.round(100 * share)}%`;
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * A word, as a link that asks about it. `dir` keeps a right-to-left word from reordering what is around it.
 * @param {number} id
 */
export function wordLink(id, kind = "") {
  const text = typedForm(id);
  return h("a", { class: `word ${kind}`, href: askingAddress(text), dir: "auto" }, text);
}

/**
 * The direction in which most of these words are written. A word goes by its first letter, and may have none.
 * @param {Iterable<number>} ids
 */
export function directionOf(ids, otherwise = "ltr") {
  const letters = [...ids].flatMap((id) => page.words[id].match(/\p{L}/u) ?? []);
  const lead = 2 * letters.filter((letter) => RIGHT_TO_LEFT.test(letter)).length - letters.length;
  return lead > 0 ? "rtl" : lead < 0 ? "ltr" : otherwise;
}

/**
 * Tokens' elements in runs of one direction, so that those which run against their text keep their own order.
 * @param {number[]} ids
 * @param {HTMLElement[]} elements One for each.
 */
export function directedRuns(ids, elements) {
  const main = directionOf(ids);
  const own = ids.map((id) => directionOf([id], ""));
  /** @type {HTMLElement[]} */
  const runs = [];
  for (const [place, element] of elements.entries()) {
    const last = runs.at(-1);
    // As in Unicode's algorithm, a number goes on with its run, and so does a sign between two of that run's words.
    const goesOn = /\p{N}/u.test(page.words[ids[place]]) || own.slice(place).find(Boolean) === last?.dir;
    const dir = own[place] || (goesOn && last?.dir) || main;
    if (last?.dir === dir) last.append(" ", element);
    else runs.push(h("span", { dir }, element));
  }
  return runs.flatMap((run, k) => (k ? [" ", run] : [run]));
}

/**
 * Names those of the sets that lack a word, if any do.
 * @param {number} id
 * @param {import("./space.js").Space[]} among
 */
export function absenceTag(id, among) {
  const names = among
    .filter((space) => !space.has(id))
    .flatMap(({ set }, k) => [k > 0 && ", ", h("bdi", {}, set.name)]);
  return names.length > 0 && h("small", { class: "absent" }, "no vector in ", names);
}

/**
 * A row of links, one for each value of a setting.
 * @param {string} title
 * @param {string} name
 * @param {string[][]} options Each value with its caption.
 * @param {string} current
 * @param {import("./address.js").Changes} also Other settings that change with it.
 */
export function switcher(title, name, options, current, also = {}) {
  const links = options.map(([value, caption]) => {
    const href = addressWith({ ...also, [name]: value });
    return h("a", { href, "aria-current": value === current, "data-key": `${name} ${value}`, dir: "auto" }, caption);
  });
  return h("div", { class: "switcher", role: "group", "aria-label": title }, links);
}

/**
 * @param {string} id
 * @param {Child | Child[]} title
 * @param {Child | Child[]} controls
 * @param {(Child | Child[])[]} body
 */
export function card(id, title, controls, ...body) {
  return h("section", { id, class: "card" }, h("div", { class: "card-top" }, h("h2", {}, title), controls), ...body);
}

/** @param {(Child | Child[])[]} text */
export function note(...text) {
  return h("p", { class: "note" }, ...text);
}

/**
 * A number beside a bar.
 * @param {number} share Of the bar's full length.
 * @param {string} text
 */
export function meter(share, text, kind = "") {
  const bar = h("i", { style: `--share: ${Math.min(Math.max(share, 0), 1)}` });
  return h("span", { class: `meter ${kind}` }, bar, h("span", {}, text));
}

/**
 * It scrolls sideways if its words are too long to fit whole.
 * @param {{title: Child | Child[], kind?: string}[]} columns
 * @param {(Child | Child[])[][]} rows
 */
export function table(columns, rows) {
  const head = columns.map(({ title, kind }) => h("th", { scope: "col", class: kind ?? null }, title));
  const body = rows.map((row) => row.map((cell, k) => h("td", { class: columns[k].kind ?? null }, cell)));
  const lines = body.map((cells) => h("tr", {}, cells));
  return h("div", { class: "scrolls" }, h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, lines)));
}
