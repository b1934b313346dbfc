// The rules of `fastvec.Tokenizer`, for what someone types. A test holds the two to the same tokens.

import { page } from "./data.js";

/** @typedef {import("./data.js").Tokenizer} Tokenizer */

const { invisible, otherShapes, optionalMarks, betweenLetters, unspaced, hangul } = page.characters;
const [INVISIBLE, OTHER_SHAPES, OPTIONAL_MARKS] = [invisible, otherShapes, optionalMarks].map(
  (source) => new RegExp(source, "gu"),
);
const OTHER_APOSTROPHES = /(?<=[\p{L}\p{N}_])[\u02bc\u2018](?=[\p{L}\p{N}_])/gu;
const NUMBER = /^[-+]?\p{Nd}+(?:[.,]\p{Nd}+)*$/u;
const MODIFIERS = String.raw`[\ufe0e\ufe0f\u20e3\u{1f3fb}-\u{1f3ff}\u{e0020}-\u{e007f}]*`;
const SYMBOL = String.raw`(?:\p{RI}{2}|.${MODIFIERS}(?:\u200d[\u2190-\u2bff\u{1f000}-\u{1faff}]${MODIFIERS})*)`;

/**
 * The text in the spelling that its tokens have.
 * @param {string} text
 * @param {Tokenizer} tokenizer
 */
export function prepared(text, { normalize, lowercase, stripMarks, revision }) {
  if (normalize && revision > 2) {
    text = text.replace(INVISIBLE, "").replace(OTHER_SHAPES, (shapes) => shapes.normalize("NFKC"));
    text = text.replace(OTHER_APOSTROPHES, "'");
  }
  if (lowercase) text = text.toLowerCase();
  if (lowercase && revision > 1) text = text.replaceAll("i\u0307", "i");
  if (normalize) text = text.replaceAll("’", "'").replaceAll("\xad", "").normalize("NFC");
  return stripMarks ? text.replace(OPTIONAL_MARKS, "") : text;
}

/**
 * A pattern for any one of the characters, but none of the exceptions.
 * @param {string} characters
 */
function anyOf(characters, exceptions = "") {
  const wanted = [...characters].filter((character) => !exceptions.includes(character));
  return `[${wanted.map((character) => `\\u{${character.codePointAt(0)?.toString(16)}}`).join("")}]`;
}

/**
 * The pattern whose matches are the tokens.
 * @param {Tokenizer} tokenizer
 */
function tokenPattern(tokenizer) {
  const { cutsAtSpaces, punctuation, hyphens, characters, revision } = tokenizer;
  if (cutsAtSpaces) return /\S+/g;
  const kept = typeof punctuation === "string" ? prepared(punctuation, tokenizer) : "";
  const letter = String.raw`[\p{L}\p{N}]\p{M}*`;
  const run = characters ? `(?:(?![${unspaced}])${letter})+` : `(?:${letter})+`;
  const others = String.raw`[\p{Nd}${unspaced}${hangul}]`;
  const links = [
    `${anyOf("'_\u200c\u200d", kept)}+`,
    hyphens && anyOf("-\u2010\u2011"),
    revision > 2 && `(?<!${others})${anyOf(betweenLetters, kept)}(?!${others})`,
  ];
  const mark = punctuation === true ? String.raw`[^\s\u200b-\u200f\ufe0f\ufeff]` : anyOf(kept, " ");
  const word = `${run}(?:(?:${links.filter(Boolean).join("|")})${run})*`;
  return new RegExp(`${word}|${letter}|(?=${mark})${revision > 1 ? SYMBOL : "."}`, "gu");
}

/**
 * One pass of joining phrases. Of two pairs that overlap, the stronger is joined, or the left one if they are equal.
 * @param {string[]} tokens
 * @param {Record<string, number>} strengths
 * @param {Tokenizer} tokenizer
 */
export function joined(tokens, strengths, tokenizer) {
  const found = tokens.slice(1).flatMap((next, place) => {
    const strength = strengths[prepared(`${tokens[place]} ${next}`, tokenizer)];
    return strength === undefined ? [] : [{ place, strength }];
  });
  const firsts = new Set();
  for (const { place } of found.sort((a, b) => b.strength - a.strength)) {
    if (!firsts.has(place - 1) && !firsts.has(place + 1)) firsts.add(place);
  }
  return tokens.flatMap((token, k) => (firsts.has(k - 1) ? [] : firsts.has(k) ? `${token}_${tokens[k + 1]}` : token));
}

/**
 * @param {string} text
 * @param {Tokenizer} tokenizer
 */
export function tokensOf(text, tokenizer) {
  const tokens = prepared(text, tokenizer).match(tokenPattern(tokenizer)) ?? [];
  return tokens.filter((token) => !tokenizer.stopWords.includes(token) && (tokenizer.numbers || !NUMBER.test(token)));
}
