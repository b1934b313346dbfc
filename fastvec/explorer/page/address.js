// The address holds all of the page's state, so that Back and a copied address restore a view.

import { page } from "./data.js";
import { spaces } from "./space.js";
import { typedForm } from "./spelling.js";

/** @typedef {Record<string, string | number | string[] | null>} Changes Null removes a setting. */

export const MAP_VIEWS = ["map", "compare"];

const OPENING_WORD = page.opening ?? page.examples.words[0];
const OPENING_SPACE = spaces.find((space) => space.has(OPENING_WORD)) ?? spaces[0];
// A notebook's frame within a sandbox, as in Jupyter's viewer of saved files. After a reload, Chromium would show an
// error for each of its steps of Back, so it makes none.
const IS_SANDBOXED = location.protocol === "about:" && !window.frameElement;

export function settings() {
  return new URLSearchParams(location.hash.slice(1));
}

/**
 * A setting if it is one of the choices, and otherwise the first choice.
 * @template {string} T
 * @param {string} name
 * @param {T[]} choices
 */
export function choice(name, choices) {
  return choices.find((value) => value === settings().get(name)) ?? choices[0];
}

/**
 * A setting that is a whole number below `limit`.
 * @param {string} name
 * @param {number} limit
 */
export function placeSetting(name, limit, fallback = 0) {
  const value = Number.parseInt(settings().get(name) ?? "", 10);
  return value >= 0 && value < limit ? value : fallback;
}

export function chosenSpace() {
  return spaces.find((space) => space.set.name === settings().get("set")) ?? OPENING_SPACE;
}

export function chosenMetric() {
  return choice("metric", ["cosine", "distance"]);
}

export function questionText() {
  return settings().get("q") || typedForm(OPENING_WORD);
}

/**
 * The present address, changed.
 * @param {Changes} changes
 */
export function addressWith(changes) {
  const next = settings();
  next.delete("typed"); // What was typed in a word box is explained for one step only.
  for (const [name, value] of Object.entries(changes)) {
    next.delete(name);
    for (const item of [value ?? []].flat()) next.append(name, String(item));
  }
  return `#${next}`;
}

/**
 * The address that asks a new question. A map stays open, and other views give way to the answer.
 * @param {string} text
 */
export function askingAddress(text, views = MAP_VIEWS) {
  const view = views.find((name) => name === settings().get("view")) ?? null;
  return addressWith({ view, q: text, with: null, nearest: null, word: null, at: null, more: null });
}

/** The address of the view on show. The browser's own changes a moment before the next view is drawn. */
let drawnHash = "";

/**
 * Notes a change that needs no redrawing, and no step of Back.
 * @param {Changes} changes
 */
export function amendAddress(changes) {
  const isDrawn = location.hash === drawnHash;
  // In full, because a notebook's frame would resolve a relative address against the notebook's.
  history.replaceState(history.state, "", location.href.split("#")[0] + addressWith(changes));
  if (isDrawn) drawnHash = location.hash;
}

/** Notes how far the page is scrolled, for when Back, Forward or a reload comes to this step again. */
export function noteScroll() {
  if (location.hash === drawnHash) history.replaceState({ scroll: scrollY }, "");
}

/** Notes that the view on show is now that of the address. */
export function noteDrawn() {
  drawnHash = location.hash;
  noteScroll();
}

/** @returns {number | undefined} What was noted, if the reader has been at this step before. */
export function notedScroll() {
  return history.state?.scroll;
}

/**
 * Goes to an address. A map that stays on show keeps its pan and zoom, unless `afresh`.
 * @param {string} address
 */
export function go(address, afresh = false) {
  const [now, next] = [settings(), new URLSearchParams(address.slice(1))];
  const showsAllWords = MAP_VIEWS.includes(next.get("view") ?? "") && next.get("layout") !== "near";
  const fixed = showsAllWords ? ["view", "layout"] : ["view", "layout", "q"];
  const camera = now.get("at");
  next.delete("at");
  if (camera && !afresh && fixed.every((name) => now.get(name) === next.get(name))) next.set("at", camera);
  noteScroll();
  if (IS_SANDBOXED) location.replace(`${location.href.split("#")[0]}#${next}`);
  else location.hash = String(next);
}
