// Single words as someone types them: looking up, quoting, completing and suggesting.

import { page } from "./data.js";
import { highest } from "./space.js";
import { prepared } from "./tokenizer.js";

/** @typedef {import("./space.js").Space} Space */

/**
 * The form in which two spellings count as one.
 * @param {string} text
 */
export function folded(text) {
  return text
    .trim()
    .toLowerCase()
    .replaceAll("i\u0307", "i")
    .normalize("NFC")
    .replaceAll("’", "'")
    .replace(/\s+/g, "_");
}

const WORD_BREAK = /(?<=[\p{L}\p{N}])[_\p{Pd}+−]+(?=[\p{L}\p{N}])/u;

const foldedWords = page.words.slice(0, page.size).map(folded);
const exactIds = new Map(foldedWords.map((_, id) => [page.words[id], id]));
/** @type {Map<string, number[]>} The most frequent spelling comes first. */
const foldedIds = new Map();
for (const [id, word] of foldedWords.entries()) foldedIds.set(word, [...(foldedIds.get(word) ?? []), id]);

/** @param {string} text */
function unquoted(text) {
  try {
    return /^".*"$/.test(text) ? String(JSON.parse(text)) : text;
  } catch {
    return text;
  }
}

/**
 * The id of a word as someone typed it: as it stands, or as the set's tokeniser spells it, or failing those in any
 * case. The word may be only in another set.
 * @param {string} text
 * @param {Space} space
 */
export function findWord(text, space) {
  if (!text) return undefined;
  const bare = unquoted(text.trim());
  const spelled = prepared(bare, space.set.tokenizer);
  const exact = [text, bare, spelled || bare].flatMap((form) => exactIds.get(form) ?? []);
  const ids = exact.length || !spelled ? exact : (foldedIds.get(folded(spelled)) ?? []);
  return ids.find((id) => space.has(id)) ?? ids.at(0);
}

/**
 * Whether the text is this word as it stands, or as the set's own tokeniser spells it.
 * @param {string} text
 * @param {number | undefined} id
 * @param {Space} space
 */
export function spells(text, id, { set }) {
  const bare = unquoted(text.trim());
  const forms = [text, bare, set.hasOwnTokenizer ? prepared(bare, set.tokenizer) : bare];
  return id !== undefined && forms.includes(page.words[id]);
}

/**
 * A word as it can be typed, in quotes if it would otherwise be invisible or, within a sum, be read as more.
 * @param {number} id
 */
export function typedForm(id, withinSum = false) {
  const word = page.words[id];
  const needsQuotes = withinSum ? /^$|[\s"]|^([-−–+&]|vs\.?|versus|and)$/i : /^$|^\s|\s$|[\n\r\t]/;
  return needsQuotes.test(word) ? JSON.stringify(word) : word;
}

/**
 * The most frequent words that start with the text, then those that hold it.
 * @param {string} text
 * @param {Space} space
 */
export function completions(text, space, count = 8) {
  const typed = folded(prepared(text, space.set.tokenizer));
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
 * The edits that make one spelling of another, or Infinity if they are too many for a slip.
 * @param {string} typed
 * @param {string} word
 */
function slips(typed, word) {
  const allowed = Math.min(3, Math.ceil(typed.length / 3));
  const edits = Math.abs(word.length - typed.length) > allowed ? Infinity : editDistance(typed, word);
  return edits > allowed ? Infinity : edits;
}

/**
 * Several words are corrected one by one, or written as one, so that none of them is lost.
 * @param {string[]} typed
 * @param {string} word
 */
function slipsInPhrase(typed, word) {
  const parts = word.split(WORD_BREAK);
  if (parts.join("") === typed.join("")) return 0;
  return parts.length === typed.length ? parts.reduce((sum, part, k) => sum + slips(typed[k], part), 0) : Infinity;
}

/**
 * The words that are spelled most like the text, or that complete it.
 * @param {string} text
 * @param {Space} space
 */
export function suggestions(text, space, count = 6) {
  const typed = folded(prepared(text, space.set.tokenizer)).slice(0, 40);
  const parts = typed.split(WORD_BREAK);
  const merit = foldedWords.map((word) => {
    if (word.startsWith(typed)) return -1.5;
    const edits = parts.length > 1 ? slipsInPhrase(parts, word) : slips(typed, word);
    // People seldom mistype the first letter or the last.
    return (Number(word[0] === typed[0]) + Number(word.at(-1) === typed.at(-1))) / 5 - edits;
  });
  return highest(merit, count);
}
