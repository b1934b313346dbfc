// From what someone types to a question: one word, a sum, or an axis.

import { page } from "./data.js";
import { findWord, spells, typedForm } from "./spelling.js";
import { joined, tokensOf } from "./tokenizer.js";

/**
 * @typedef {import("./space.js").Space} Space
 * @typedef {{text: string, id: number | undefined}} Token Its id is undefined if no set has the word.
 *
 * @typedef {object} Part What stands between two operators.
 * @property {string} operator "+", "-" or "vs".
 * @property {string} text
 * @property {Token[]} tokens
 * @property {boolean} isRecut Whether it is read as several words, or as one that it does not spell.
 *
 * @typedef {object} Question
 * @property {string[]} texts As typed.
 * @property {Part[]} parts
 * @property {import("./space.js").Term[]} terms The known words. An axis is its first word less its second.
 * @property {boolean} isAxis
 * @property {string | null} flaw Why the parts make no question.
 */

const PIECE = /"(?:[^"\\]|\\.)*"|[-−–+](?=")|\S+/g;
// A hyphen within a word is no minus, and the signs of "c++" and "-5" are no operators.
const ATTACHED_SIGN = /(−|(?<=^|[+−])[-–](?![-\d]|$)|(?<!\+)\+(?!\+|$))/;
const QUOTED = /"(?:[^"\\]|\\.)*"/g;
const FACTOR = /\S\s*[*×÷^]\s*\S|\s\/\s|\D\/\d/;
const LONGEST_PHRASE = 12;

/** @param {string} piece */
function operatorOf(piece) {
  return /^[-−–]$/.test(piece) ? "-" : /^(vs\.?|versus)$/i.test(piece) ? "vs" : piece === "+" ? piece : null;
}

/**
 * Joins phrases as the set's text had them joined. If that is not on record, it joins each longest run of tokens that
 * is one word, as "new york" is if there is "new_york".
 * @param {string[]} texts
 * @param {Space} space
 * @returns {Token[]}
 */
function withPhrases(texts, space) {
  const { phrases, tokenizer } = space.set;
  for (const strengths of phrases) texts = joined(texts, strengths, tokenizer);
  const tokens = [];
  for (let start = 0, length = 0; start < texts.length; start += length) {
    const run = () => texts.slice(start, start + length).join(" ");
    length = Math.min(texts.length - start, phrases.length ? 1 : LONGEST_PHRASE);
    while (length > 1 && !space.has(findWord(run(), space) ?? -1)) length--;
    tokens.push({ text: run(), id: findWord(run(), space) });
  }
  return tokens;
}

/**
 * @param {string} operator
 * @param {string[]} pieces
 * @param {Space} space
 * @returns {Part}
 */
function readPart(operator, pieces, space) {
  const { tokenizer } = space.set;
  const text = pieces.join(" ");
  const id = findWord(text, space);
  /** @param {Token[]} tokens */
  const readAs = (tokens) => ({
    operator,
    text,
    tokens,
    isRecut: tokens.length > 1 || !spells(text, tokens[0].id, space),
  });
  if (id !== undefined && space.has(id)) return readAs([{ text, id }]);
  const cut = pieces.flatMap((piece) => {
    if (/^".*"$/.test(piece) || space.has(findWord(piece, space) ?? -1)) return [piece];
    return tokensOf(tokenizer.cutsAtSpaces ? piece.replace(/,(?!\d)/g, " ") : piece, tokenizer);
  });
  const all = withPhrases(cut, space);
  // Between two words, "and" only lists them.
  const tokens = all.filter((token, k) => !(/^(and|&)$/i.test(token.text) && k > 0 && k < all.length - 1));
  // A word that only another set has is missing here, unless this set's tokeniser makes known words of it.
  const isWhole = !tokens.length || (id !== undefined && !tokens.every((token) => space.has(token.id ?? -1)));
  return readAs(isWhole ? [{ text, id }] : tokens);
}

/**
 * A text is split only if it is not itself a word. An operator with nothing after it gives a part with no text.
 * @param {string} text
 * @param {Space} space
 */
function partsOf(text, space) {
  /** @param {string} piece */
  const isWord = (piece) => findWord(piece, space) !== undefined;
  if (isWord(text)) return [readPart("+", [text], space)];
  const pieces = (text.match(PIECE) ?? []).flatMap((piece) =>
    piece.startsWith('"') || isWord(piece) ? [piece] : piece.split(ATTACHED_SIGN).filter(Boolean),
  );
  /** @type {{operator: string, pieces: string[]}[]} */
  const groups = /^[-+]$/.test(operatorOf(pieces[0] ?? "") ?? "") ? [] : [{ operator: "+", pieces: [] }];
  for (const piece of pieces) {
    const operator = operatorOf(piece);
    if (operator) groups.push({ operator, pieces: [] });
    else groups[groups.length - 1].pieces.push(piece);
  }
  return groups.map((group) => readPart(group.operator, group.pieces, space));
}

/** @param {Part[]} parts */
function flawOf(parts) {
  if (parts.some(({ text }) => !text)) return "A word is missing. Type one on each side of +, - or vs.";
  // The tokeniser would drop these signs, and leave another sum.
  const loose = parts.filter(({ isRecut }) => isRecut).map(({ text }) => text.replace(QUOTED, "_"));
  if (loose.some((text) => FACTOR.test(text) || (parts.length > 1 && /[()[\]{}]/.test(text)))) {
    return "A sum has no brackets or factors. Give each word its own + or -, as in a - b - c.";
  }
  if (!parts.some(({ operator }) => operator === "vs")) return null;
  if (parts.length > 2 || parts[0].operator !== "+") return "An axis has two ends and no other signs, as in a vs b.";
  const long = parts.find(({ tokens }) => tokens.length > 1 && tokens.every(({ id }) => id !== undefined));
  const words = long?.tokens.map(({ id }) => page.words[id ?? 0]).join(", ");
  return long ? `An axis has one word at each end, and “${long.text}” is read as several: ${words}.` : null;
}

/**
 * Reads "rome", "king - man + woman" or "war vs peace", with the set's own tokeniser. Several texts are added up.
 *
 * An exact spelling always wins. Other text is read by the set's tokeniser and phrases, and failing that in any case.
 * A hyphen inside a word is no minus, so by default "top-up" is top + up. JSON's quotes keep a word with signs whole.
 * The terms are those of `most_similar`, and an axis is that of `evaluate.rank_along`.
 * @param {string[]} texts
 * @param {Space} space
 * @returns {Question}
 */
export function readQuestion(texts, space) {
  const parts = texts.flatMap((text) => partsOf(text, space));
  const terms = parts.flatMap(({ operator, tokens }) =>
    tokens.flatMap(({ id }) => (id === undefined ? [] : [{ id, sign: operator === "+" ? 1 : -1 }])),
  );
  return { texts, parts, terms, isAxis: parts.some(({ operator }) => operator === "vs"), flaw: flawOf(parts) };
}

/**
 * The first word of a question that no set has, and its part.
 * @param {Question} question
 */
export function firstUnknown({ parts }) {
  return parts
    .flatMap((part) => part.tokens.map((token) => ({ part, token })))
    .find(({ token }) => token.id === undefined);
}

/**
 * The question's text, with each part as `spell` gives it.
 * @param {Question} question
 * @param {(part: Part) => string} spell
 */
export function respelled({ parts }, spell) {
  return parts
    .map((part) => `${part.operator} ${spell(part)}`)
    .join(" ")
    .replace(/^\+ /, "");
}

/**
 * The question's text with a word in place of one token, or of a whole part.
 * @param {Question} question
 * @param {Part | Token} mistake
 * @param {number} id
 */
export function corrected(question, mistake, id) {
  const word = typedForm(id, true);
  return respelled(question, (part) => {
    if (part === mistake) return word;
    const place = part.tokens.indexOf(/** @type {Token} */ (mistake));
    if (place < 0) return part.text;
    // The signs between the tokens stay, if each token can be found as it was typed.
    const typed = part.text.toLowerCase();
    let start = 0;
    let stop = 0;
    for (const token of part.tokens.slice(0, place + 1)) {
      start = start < 0 ? start : typed.indexOf(token.text.toLowerCase(), stop);
      stop = start + token.text.length;
    }
    const isFound = start >= 0 && typed.length === part.text.length && !word.startsWith('"');
    if (isFound) return part.text.slice(0, start) + word + part.text.slice(stop);
    return part.tokens.map((token) => (token === mistake ? word : token.text)).join(" ");
  });
}
