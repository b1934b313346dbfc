// From what someone types to words: looking up, completing, suggesting, and reading sums and axes.

import { page } from "./data.js";
import { highest } from "./space.js";

/**
 * @typedef {import("./space.js").Term} Term
 * @typedef {{terms: Term[], isAxis: boolean, unknown: string[]}} Question An axis is its first word less its second.
 */

const QUOTED = String.raw`"(?:[^"\\]|\\.)*"`;
const SPACED_OPERATOR = new RegExp(String.raw`${QUOTED}|(?:^|\s+)([-−–+]|vs\.?)(?:\s+|$)`, "g");
const BARE_OPERATOR = /\s*([-−–+])\s*/g;

/**
 * The form in which two spellings count as one.
 * @param {string} text
 */
function folded(text) {
  return text.trim().toLowerCase().normalize("NFC").replaceAll("’", "'").replace(/\s+/g, "_");
}

const foldedWords = page.words.slice(0, page.size).map(folded);
/** @type {Map<string, number>[]} */
const [exactIds, foldedIds] = [new Map(), new Map()];
for (let id = page.size - 1; id >= 0; id--) {
  exactIds.set(page.words[id], id);
  foldedIds.set(foldedWords[id], id); // The most frequent spelling comes last, and wins.
}

/** @param {string} text */
function unquoted(text) {
  try {
    return /^".*"$/.test(text) ? String(JSON.parse(text)) : text;
  } catch {
    return text;
  }
}

/**
 * The id of a word as someone typed it. An exact match always wins.
 * @param {string} text
 */
export function findWord(text) {
  const bare = unquoted(text.trim());
  return exactIds.get(text) ?? exactIds.get(bare) ?? (bare ? foldedIds.get(folded(bare)) : undefined);
}

/**
 * A word as it can be typed, in quotes if it would otherwise be invisible or, within a sum, be read as more.
 * @param {number} id
 */
export function typedForm(id, withinSum = false) {
  const word = page.words[id];
  const needsQuotes = withinSum ? /^$|[\s"]|^([-−–+]|vs\.?)$/ : /^$|^\s|\s$|[\n\r\t]/;
  return needsQuotes.test(word) ? JSON.stringify(word) : word;
}

/**
 * The parts of a text, each with the operator before it.
 * @param {string} text
 * @param {RegExp} operators
 */
function splitAt(text, operators, operator = "+") {
  const parts = [];
  let start = 0;
  for (const match of [...text.matchAll(operators)].filter((found) => found[1])) {
    parts.push({ operator, text: text.slice(start, match.index) });
    [operator, start] = [match[1], match.index + match[0].length];
  }
  return [...parts, { operator, text: text.slice(start) }].filter((part) => part.text);
}

/**
 * Reads "rome", "king - man + woman" or "war vs peace". A text is split only if it is not itself a word.
 * @param {string} text
 * @returns {Question}
 */
export function readQuestion(text) {
  /** @param {{text: string}} part */
  const isWord = (part) => findWord(part.text) !== undefined;
  const spaced = isWord({ text }) ? [{ operator: "+", text }] : splitAt(text.trim(), SPACED_OPERATOR);
  const parts = spaced.flatMap((part) => {
    if (isWord(part)) return [part];
    const bare = splitAt(part.text, BARE_OPERATOR, part.operator);
    const listed = part.text.split(/[\s,]+/).map((word) => ({ operator: part.operator, text: word }));
    return [bare, listed].find((split) => split.length && split.every(isWord)) ?? (bare.length > 2 ? bare : [part]);
  });
  return {
    terms: parts.filter(isWord).map((part) => ({ id: findWord(part.text) ?? 0, sign: part.operator === "+" ? 1 : -1 })),
    isAxis: parts.length === 2 && parts[0].operator === "+" && parts[1].operator.startsWith("vs"),
    unknown: parts.length ? parts.filter((part) => !isWord(part)).map((part) => part.text) : [text],
  };
}

/**
 * The most frequent words that start with the text, then those that hold it.
 * @param {string} text
 */
export function completions(text, count = 8) {
  const typed = folded(text);
  if (!typed) return [];
  const merit = foldedWords.map((word) => {
    const at = word.indexOf(typed);
    return at < 0 ? -Infinity : Number(at === 0) + Number(word === typed);
  });
  return highest(merit, count);
}

/**
 * How many letters must be added, dropped, changed or swapped to make one text of the other.
 * @param {string} a
 * @param {string} b
 */
function editDistance(a, b) {
  let [older, above, row] = [0, 1, 2].map(() => Array(b.length + 1).fill(0));
  for (let j = 0; j <= b.length; j++) above[j] = j;
  for (let i = 1; i <= a.length; i++) {
    row[0] = i;
    for (let j = 1; j <= b.length; j++) {
      row[j] = Math.min(above[j] + 1, row[j - 1] + 1, above[j - 1] + Number(a[i - 1] !== b[j - 1]));
      if (i > 1 && j > 1 && a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1]) row[j] = Math.min(row[j], older[j - 2] + 1);
    }
    [older, above, row] = [above, row, older];
  }
  return above[b.length];
}

/**
 * The words that are spelled most like the text, or that complete it.
 * @param {string} text
 */
export function suggestions(text, count = 6) {
  const typed = folded(text).slice(0, 40);
  const allowed = Math.min(3, Math.ceil(typed.length / 3));
  const merit = foldedWords.map((word) => {
    if (word.startsWith(typed)) return -1.5;
    const edits = Math.abs(word.length - typed.length) > allowed ? Infinity : editDistance(typed, word);
    return edits > allowed ? -Infinity : -edits;
  });
  return highest(merit, count);
}
