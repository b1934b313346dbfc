// The pieces that views are made of. Text enters the page only as text nodes, so no word can become markup.

import { addressWith, askingAddress } from "./address.js";
import { page } from "./data.js";
import { typedForm } from "./question.js";

/** @typedef {Node | string | false | null | undefined} Child */

const WHOLE_NUMBERS = new Intl.NumberFormat("en");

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
  return WHOLE_NUMBERS.format(value);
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
 * @param {{title: Child | Child[], kind?: string}[]} columns
 * @param {(Child | Child[])[][]} rows
 */
export function table(columns, rows) {
  const head = columns.map(({ title, kind }) => h("th", { scope: "col", class: kind ?? null }, title));
  const body = rows.map((row) => row.map((cell, k) => h("td", { class: columns[k].kind ?? null }, cell)));
  const lines = body.map((cells) => h("tr", {}, cells));
  return h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, lines));
}

/**
 * Hues a golden angle apart, at three lightnesses that show on both light and dark.
 * @param {number} label
 */
export function labelColour(label) {
  return `oklch(${[0.62, 0.74, 0.54][label % 3]} 0.15 ${(250 + label * 137.5) % 360})`;
}

/**
 * @param {number} label
 * @param {string[]} names
 */
export function labelTag(label, names) {
  if (label < 0) return null;
  const dot = h("i", { style: `background: ${labelColour(label)}` });
  return h("span", { class: "tag", title: names[label] }, dot, h("bdi", {}, names[label]));
}

/**
 * A word's passages.
 * @param {number} id
 */
export function passageList(id) {
  if (!page.corpus) return null;
  const { text, centres, documents, each, reach } = page.corpus.passages;
  const slots = Array.from({ length: each }, (_, k) => id * each + k).filter((slot) => centres[slot] >= 0);
  slots.sort((a, b) => centres[a] - centres[b]);
  const items = slots.map((slot) => {
    const centre = centres[slot];
    let [first, last] = [centre, centre];
    while (centre - first < reach && text[first - 1] >= 0) first--;
    while (last - centre < reach && text[last + 1] >= 0) last++;
    const words = [...text.subarray(first, last + 1)].flatMap((token, k) => {
      const link = wordLink(token, first + k === centre ? "marked" : "");
      link.removeAttribute("dir"); // The passage as a whole has the direction.
      link.tabIndex = -1; // Or one passage would be twenty stops of the Tab key.
      return [k > 0 && " ", link];
    });
    const quote = h(
      "p",
      { dir: "auto" },
      centre - first === reach && "… ",
      words,
      last - centre === reach && "\u00a0…",
    );
    return h("li", {}, quote, h("small", {}, `Document ${whole(documents[slot] + 1)}`));
  });
  return items.length ? h("ul", { class: "passages" }, items) : note("The corpus never uses this word.");
}
