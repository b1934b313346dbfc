// A word's uses in the chosen set's corpus.

import { card, directedRuns, directionOf, h, note, whole, wordLink } from "./elements.js";

/**
 * @typedef {import("./data.js").Passages} Passages
 * @typedef {import("./space.js").Space} Space
 */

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
 * A passage's links, with the text between them.
 * @param {Passages} passages
 * @param {number} first The place of its first token.
 * @param {HTMLElement[]} links
 */
function asWritten({ strings, before, spellings, after }, first, links) {
  return links.flatMap((link, k) => {
    const place = first + k;
    link.removeAttribute("dir"); // Running text is best ordered by the browser, numbers and signs included.
    if (spellings[place] >= 0) link.textContent = strings[spellings[place]];
    const gap = strings[before[place]];
    return [k ? gap : gap.replace(/^.*[\s\p{L}\p{N}]/u, ""), link, strings[after[place]]];
  });
}

/**
 * Where a token stands in the source. Lines, rows and documents count from 1, and a table's header is no row.
 * @param {Passages} passages
 * @param {number} place
 */
function citation({ files, starts, fileOf, numberOf, lines, before }, place) {
  const excerpt = starts.findLastIndex((start) => start <= place);
  const { name, hasRows } = files[fileOf[excerpt]];
  const line = `${before[place] < 0 ? "from line" : "line"} ${whole(lines[place])}`;
  const number = `${hasRows ? "row" : "document"} ${whole(numberOf[excerpt] + 1)}`;
  const where = lines[place] && !hasRows ? line : number;
  return h("cite", {}, name ? [h("bdi", {}, name), `, ${where}`] : where[0].toUpperCase() + where.slice(1));
}

/**
 * @param {Passages} passages
 * @param {number} centre
 */
function passage(passages, centre) {
  const { text, reach, before, spellings, strings } = passages;
  let first = centre;
  let last = centre;
  while (centre - first < reach && text[first - 1] >= 0) first--;
  while (last - centre < reach && text[last + 1] >= 0) last++;
  // Of tokens that cannot be told apart in the text, the first has the spelling of all.
  let marked = centre;
  while (marked > first && strings[spellings[marked]] === "") marked--;
  const tokens = [...text.subarray(first, last + 1)];
  const links = tokens.map((id, k) => wordLink(id, first + k === marked ? "marked" : ""));
  for (const link of links) link.tabIndex = -1; // Or one passage would be twenty stops of the Tab key.
  const isWritten = before[centre] >= 0;
  const words = isWritten ? asWritten(passages, first, links) : directedRuns(tokens, links);
  const quote = [centre - first === reach && "… ", ...words, last - centre === reach && "\u00a0…"];
  const caveat = !isWritten && " · as tokens, without the original text";
  return h("li", {}, h("p", { dir: directionOf(tokens) }, quote), h("small", {}, citation(passages, centre), caveat));
}

/**
 * @param {string} name The card's.
 * @param {number} id
 * @param {Space} space
 */
export function passageCard(name, id, space) {
  if (!space.corpus) return null;
  const { passages } = space.corpus;
  const centres = [...passages.centres.subarray(id * passages.each, (id + 1) * passages.each).toSorted()];
  const items = centres.filter((centre) => centre >= 0).map((centre) => passage(passages, centre));
  const lack = space.isCutOtherwise(id)
    ? "The text was cut otherwise, so any uses of this word cannot be found."
    : "The corpus has no such token.";
  const list = items.length ? h("ul", { class: "passages" }, items) : note(lack);
  return card(name, [wordLink(id), " in the text"], null, list, originNote(space));
}
