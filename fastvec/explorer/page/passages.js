// A word's uses in the chosen set's corpus.

import { card, directionOf, h, note, whole, wordLink } from "./elements.js";

/** @typedef {import("./space.js").Space} Space */

const ORIGINS = {
  pooled: ["Pooled. ", "This corpus serves several sets, so this may come from other text than that of "],
  other: ["Other text. ", "The counts show that this corpus is not exactly the training text of "],
  unknown: ["Perhaps other text. ", "The vectors have no counts to show whether this is the training text of "],
};

/**
 * Says whose text the evidence is from, unless that is the chosen set's own.
 * @param {Space} space
 */
export function originNote({ set: { evidence, name } }) {
  if (!evidence || evidence.origin === "own") return null;
  const [lead, reason] = ORIGINS[evidence.origin];
  return note(h("strong", { class: "origin" }, lead), reason, h("bdi", {}, name), ".");
}

/**
 * Each token is isolated, so that its signs stay with it. Tokens that run against the passage keep their own order.
 * @param {number[]} tokens
 * @param {number} centre
 * @param {string} direction
 */
function runsOf(tokens, centre, direction) {
  /** @type {HTMLElement[]} */
  const runs = [];
  for (const [place, id] of tokens.entries()) {
    const link = wordLink(id, place === centre ? "marked" : "");
    link.tabIndex = -1; // Or one passage would be twenty stops of the Tab key.
    const dir = directionOf([id], direction);
    if (runs.at(-1)?.dir === dir) runs.at(-1)?.append(" ", link);
    else runs.push(h("span", { dir }, link));
  }
  return runs.flatMap((run, k) => (k ? [" ", run] : [run]));
}

/**
 * @param {string} name The card's.
 * @param {number} id
 * @param {Space} space
 */
export function passageCard(name, id, space) {
  if (!space.corpus) return null;
  const { text, centres, documents, each, reach } = space.corpus.passages;
  const slots = Array.from({ length: each }, (_, k) => id * each + k).filter((slot) => centres[slot] >= 0);
  slots.sort((a, b) => centres[a] - centres[b]);
  const items = slots.map((slot) => {
    const centre = centres[slot];
    let [first, last] = [centre, centre];
    while (centre - first < reach && text[first - 1] >= 0) first--;
    while (last - centre < reach && text[last + 1] >= 0) last++;
    const tokens = [...text.subarray(first, last + 1)];
    const dir = directionOf(tokens);
    const words = runsOf(tokens, centre - first, dir);
    const quote = h("p", { dir }, centre - first === reach && "… ", words, last - centre === reach && "\u00a0…");
    return h("li", {}, quote, h("small", {}, `Document ${whole(documents[slot] + 1)}`));
  });
  const lack = space.isCutOtherwise(id)
    ? "The text was cut otherwise, so any uses of this word cannot be found."
    : "The corpus has no such token.";
  const list = items.length ? h("ul", { class: "passages" }, items) : note(lack);
  return card(name, [wordLink(id), " in the text"], null, list, originNote(space));
}
