// What every view says of the question: its heading, how it was read, and its neighbours.

import { askingAddress, chosenMetric, MAP_VIEWS } from "./address.js";
import { counted, decimal, directionOf, h, meter, note, switcher, wordLink } from "./elements.js";
import { labelTag } from "./labels.js";
import { corrected, firstUnknown, readQuestion, respelled } from "./question.js";
import { spaces } from "./space.js";
import { findWord, typedForm } from "./spelling.js";

/**
 * @typedef {import("./question.js").Question} Question
 * @typedef {import("./space.js").Space} Space
 * @typedef {import("./space.js").Hit} Hit
 */

const ANY_DASH = /(?<=\S) ?\p{Pd}+ ?(?=\S)/gu;
const LONG_DASH = /(?<=\S) ?(?:[\u2012-\u2015]+|-{2,}) ?(?=\S)/g;

/**
 * @param {Question} question
 * @param {Space} space
 */
export function canAnswer(question, space) {
  if (question.flaw || firstUnknown(question) || !question.terms.every(({ id }) => space.has(id))) return false;
  return Math.hypot(...space.point(question.terms)) > 1e-6;
}

/**
 * The words furthest towards an axis's first word, and those furthest towards its second.
 * @param {Question} question
 * @param {Space} space
 * @param {number} count
 */
export function axisEnds({ terms }, space, count) {
  const reversed = terms.map(({ id, sign }) => ({ id, sign: -sign }));
  const far = space.nearest(reversed, count).map((hit) => ({ ...hit, cosine: -hit.cosine }));
  return [space.nearest(terms, count).filter((hit) => hit.cosine >= 0), far.filter((hit) => hit.cosine < 0)];
}

/**
 * The nearest words or, for an axis, those at its ends.
 * @param {Question} question
 * @param {Space} space
 * @param {number} count
 */
export function hitsFor(question, space, count) {
  if (!question.isAxis) return space.nearest(question.terms, count, chosenMetric());
  const [near, far] = axisEnds(question, space, count / 2);
  return [...near, ...far.reverse()];
}

/**
 * The measure that ranked these hits, as a bar for each.
 * @param {Question} question
 * @param {Hit[]} hits
 */
export function closenessColumn(question, hits) {
  const byCosine = question.isAxis || chosenMetric() === "cosine";
  const farthest = Math.max(...hits.map((hit) => hit.distance)) || 1;
  return {
    title: byCosine ? "Cosine" : "Distance",
    kind: "bar",
    /** @param {Hit} hit */
    cell: ({ cosine, distance }) =>
      byCosine
        ? meter(Math.abs(cosine), decimal(cosine), cosine < 0 ? "against" : "")
        : meter(distance / farthest, decimal(distance)),
  };
}

export function metricSwitcher() {
  const options = [
    ["cosine", "Cosine"],
    ["distance", "Distance"],
  ];
  return switcher("Rank by", "metric", options, chosenMetric());
}

/**
 * How often a set's text uses a word, if that is known.
 * @param {number} id
 * @param {Space} space
 */
export function usage(id, space) {
  const [count, { evidence }] = [space.count(id), space.set];
  if (count === undefined) return null;
  if (Number.isNaN(count)) return "Not counted, since the text was cut otherwise";
  const used = `Used ${counted(count, "time")}`;
  if (!evidence || evidence.origin === "own") return used;
  if (!evidence.givesCounts) return `${used} in training`;
  return `${used} in the ${evidence.origin === "pooled" ? "pooled" : "page's"} corpus`;
}

/**
 * @param {number} id
 * @param {Space} space
 */
function wordFacts(id, space) {
  const facts = [
    spaces.length > 1 && h("bdi", {}, space.set.name),
    usage(id, space),
    `Vector length ${decimal(space.set.norms[space.rows[id]])}`,
    labelTag(id, space),
  ];
  return facts.filter(Boolean).flatMap((fact, k) => [k > 0 && " · ", fact]);
}

/**
 * A question's words and operators. It runs the way that its words do, so that each sign stays before its own word.
 * @param {Question} question
 * @param {(id: number) => HTMLElement} show
 */
export function questionTitle({ terms, isAxis }, show = wordLink, minus = "−") {
  const title = terms.flatMap(({ id, sign }, k) => {
    const operator = isAxis ? "vs" : sign < 0 ? minus : "+";
    return [(k > 0 || sign < 0) && h("span", { class: "operator" }, ` ${operator} `), show(id)];
  });
  return h("span", { dir: directionOf(terms.map(({ id }) => id)) }, title);
}

/**
 * The address that asks another question in a view that takes it: a map, "Why close?", or else Ask.
 * @param {string} text
 */
export function retryAddress(text) {
  return askingAddress(text, [...MAP_VIEWS, "why"]);
}

/**
 * @param {Question} question
 * @param {(text: string) => string} addressFor
 */
export function questionChip(question, addressFor = askingAddress) {
  const title = questionTitle(question, (id) => h("bdi", {}, typedForm(id)), "-");
  return h("a", { class: "chip word", href: addressFor(question.texts[0]) }, title);
}

/**
 * The question with each of these operators in place of the dashes that are in no word, if that has an answer.
 * @param {Question} question
 * @param {Space} space
 * @param {string[]} operators
 */
export function hyphenReadings(question, space, operators) {
  /** @param {string} operator */
  const spaced = (operator) =>
    respelled(question, ({ text, tokens }) => {
      if (tokens.length === 1 && tokens[0].id !== undefined) return text;
      // Beside a longer dash, a hyphen is only a hyphen.
      const dash = text.search(LONG_DASH) < 0 ? ANY_DASH : LONG_DASH;
      return text.replace(dash, ` ${operator} `);
    });
  const texts = operators.map(spaced).filter((text) => text !== respelled(question, (part) => part.text));
  return texts.map((text) => readQuestion([text], space)).filter((reading) => canAnswer(reading, space));
}

/**
 * The question with "warlike" in place of "war-like" or "war like", for each such word that the set has.
 * @param {Question} question
 * @param {Space} space
 */
function compoundReadings(question, space) {
  return question.parts.flatMap((part) => {
    const id = part.isRecut ? findWord(part.text.replace(/(?<=\S)[\s\p{Pd}]+(?=\S)/gu, ""), space) : undefined;
    const isOther = id !== undefined && space.has(id) && part.tokens.every((token) => token.id !== id);
    return isOther ? [readQuestion([corrected(question, part, id)], space)] : [];
  });
}

/**
 * Says what was made of any text that is not plainly one word.
 * @param {Question} question
 */
export function readingSentences({ parts }) {
  return parts
    .filter(({ isRecut }) => isRecut)
    .flatMap(({ text, tokens }) => {
      const words = tokens.flatMap(({ id }, k) => [k > 0 && ", ", h("bdi", {}, typedForm(id ?? 0))]);
      return ["The page reads “", h("bdi", {}, text), "” as ", ...words, ". "];
    });
}

/**
 * @param {Question} question
 * @param {Space} space
 */
export function readingNote(question, space) {
  const sentences = readingSentences(question);
  const compounds = compoundReadings(question, space).map((reading) => questionChip(reading, retryAddress));
  const [subtraction] = hyphenReadings(question, space, ["-"]);
  const offers = [
    compounds.length > 0 && ["As one word: ", ...compounds, " "],
    subtraction && ["To subtract, type ", questionChip(subtraction)],
  ];
  return sentences.length > 0 && h("p", { id: "reading", class: "note" }, sentences, ...offers);
}

/**
 * @param {Question} question
 * @param {Space} space
 */
export function questionHeading(question, space, withFacts = true) {
  const { terms, isAxis } = question;
  const meaning = isAxis
    ? "Words ranked along the axis between the two, by their cosine with it."
    : terms.length > 1 || terms[0].sign < 0
      ? "The words nearest to the result, leaving out those in the question."
      : withFacts && wordFacts(terms[0].id, space);
  const title = h("h1", {}, questionTitle(question));
  return h("div", { class: "heading" }, title, meaning && note(meaning), readingNote(question, space));
}
