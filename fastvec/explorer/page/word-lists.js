// Words that the reader lists. They stand in the address, under a name for each list.

import { addressWith, settings } from "./address.js";
import { absenceTag, h, wordLink } from "./elements.js";
import { wordBox } from "./search.js";
import { findWord, typedForm } from "./spelling.js";

/** @typedef {import("./space.js").Space} Space */

/**
 * The listed words. Some may be only in another set.
 * @param {string} name
 * @param {Space} space
 */
export function listedWords(name, space) {
  const ids = settings()
    .getAll(name)
    .map((text) => findWord(text, space));
  return [...new Set(ids)].filter((id) => id !== undefined);
}

/**
 * The words, each with a link that removes it, and a box that adds more.
 * @param {string} name
 * @param {number[]} ids
 * @param {Space} space
 */
export function wordListEditor(name, ids, space) {
  /** @param {number[]} words */
  const listing = (words) => addressWith({ [name]: words.map((id) => typedForm(id)) });
  const chips = ids.map((id) => {
    const href = listing(ids.filter((other) => other !== id));
    const remove = h("a", { href, class: "remove", "aria-label": `Remove ${typedForm(id)}` }, "×");
    return h("span", { class: "chip" }, wordLink(id), absenceTag(id, [space]), remove);
  });
  const box = wordBox("add-word", "Add a word", space, (added) => listing([...ids, ...added]), true);
  return h("div", { class: "chips" }, chips, box);
}
