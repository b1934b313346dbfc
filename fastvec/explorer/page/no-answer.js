// Why a question has no answer, and what to try.

import { addressWith } from "./address.js";
import { canAnswer, hyphenReadings, questionChip, questionTitle, retryAddress } from "./answer.js";
import { page } from "./data.js";
import { counted, h, note, whole, wordLink } from "./elements.js";
import { corrected, firstUnknown, readQuestion } from "./question.js";
import { spaces } from "./space.js";
import { suggestions, typedForm } from "./spelling.js";
import { tokensOf } from "./tokenizer.js";

/**
 * @typedef {import("./question.js").Question} Question
 * @typedef {import("./space.js").Space} Space
 * @typedef {import("./elements.js").Child} Child
 */

/**
 * @param {Child | Child[]} title
 * @param {Child} reason
 * @param {Child[]} chips
 */
export function refusal(title, reason, lead = "", chips = []) {
  const offers = chips.length > 0 && h("div", { class: "chips" }, note(lead), chips);
  return h("div", { id: "unknown", class: "heading" }, h("h1", {}, title), reason && note(reason), offers);
}

/**
 * @param {string} text
 * @param {Space} space
 */
function whyUnknown(text, { set }) {
  if (set.hasOwnTokenizer && !tokensOf(text, set.tokenizer).length) {
    return "The tokeniser drops this, so it has no vector however often the text uses it.";
  }
  return page.leftOut
    ? `This page holds ${counted(page.size, "word")}. It may be among the ${whole(page.leftOut)} rarer ones left out.`
    : "A word gets a vector only if the text uses it often enough.";
}

/**
 * @param {Question} question
 * @param {Space} space
 * @param {NonNullable<ReturnType<typeof firstUnknown>>} unknown
 */
function misspelling(question, space, { part, token }) {
  // The mistake may be in a phrase, whose words need not be known one by one.
  const mistakes = part.tokens.length > 1 ? [part, token] : [token];
  const fixes = mistakes.flatMap((mistake) =>
    suggestions(mistake.text, space).map((id) => ({ id, text: corrected(question, mistake, id) })),
  );
  /** @param {{id: number, text: string}} offer */
  const chip = ({ id, text }) => h("a", { class: "chip word", href: retryAddress(text), dir: "auto" }, typedForm(id));
  const readings = hyphenReadings(question, space, ["+", "-"]).map((reading) => questionChip(reading, retryAddress));
  const close = [...readings, ...fixes.map(chip)];
  const examples = page.examples.words.map((id) => chip({ id, text: corrected(question, token, id) }));
  const name = part.tokens.every(({ id }) => id === undefined) ? part.text : token.text;
  return refusal(
    [h("span", { class: "operator" }, "No vector for "), h("bdi", {}, name)],
    whyUnknown(name, space),
    close.length ? "Did you mean" : "Nothing is spelled like it. Try",
    close.length ? close : examples,
  );
}

/**
 * @param {Question} question
 * @param {Space} space
 */
export function noAnswer(question, space) {
  if (question.flaw) return refusal(h("bdi", { class: "operator" }, question.texts.join(" and ")), question.flaw);
  const unknown = firstUnknown(question);
  if (unknown) return misspelling(question, space, unknown);
  const missing = question.terms.find(({ id }) => !space.has(id));
  if (!missing) return refusal(questionTitle(question), "These words cancel out, so no word is nearer than another.");
  const others = spaces.filter((other) => canAnswer(readQuestion(question.texts, other), other));
  return refusal(
    [wordLink(missing.id), h("span", { class: "operator" }, " has no vector in ", h("bdi", {}, space.set.name))],
    null,
    "Ask in",
    others.map(({ set }) => h("a", { class: "chip", href: addressWith({ set: set.name }), dir: "auto" }, set.name)),
  );
}
