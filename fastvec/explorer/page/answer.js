// What every view says of the question: its heading, its neighbours, or why it has none.

import { addressWith, askingAddress, chosenMetric, MAP_VIEWS, questionText } from "./address.js";
import { page } from "./data.js";
import { counted, decimal, h, labelTag, meter, note, switcher, whole, wordLink } from "./elements.js";
import { suggestions, typedForm } from "./question.js";
import { spaces } from "./space.js";

/**
 * @typedef {import("./question.js").Question} Question
 * @typedef {import("./space.js").Space} Space
 * @typedef {import("./space.js").Hit} Hit
 */

/**
 * @param {Question} question
 * @param {Space} space
 */
export function canAnswer(question, space) {
  return !question.unknown.length && question.terms.every(({ id }) => space.has(id));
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
 * @param {number} id
 * @param {Space} space
 */
function wordFacts(id, space) {
  const { norms, labels } = space.set;
  const count = space.count(id);
  const uses = count === undefined ? "" : `Used ${counted(count, "time")} · `;
  const tag = labels && labelTag(space.label(id), labels.names);
  return [`${uses}Vector length ${decimal(norms[space.rows[id]])}`, tag && " · ", tag];
}

/**
 * @param {Question} question
 * @param {Space} space
 */
export function questionHeading({ terms, isAxis }, space) {
  const title = terms.flatMap(({ id, sign }, k) => {
    const operator = isAxis ? " vs " : sign < 0 ? " − " : " + ";
    return [(k > 0 || sign < 0) && h("span", { class: "operator" }, operator), wordLink(id)];
  });
  const isWord = terms.length === 1 && space.has(terms[0].id);
  const meaning = isAxis
    ? "Words ranked along the axis between the two, by their cosine with it."
    : terms.length > 1 && "The words nearest to the result, leaving out those in the question.";
  return h("div", { class: "heading" }, h("h1", {}, title), note(isWord ? wordFacts(terms[0].id, space) : meaning));
}

/**
 * Why a question has no answer, and what to try.
 * @param {Question} question
 * @param {Space} space
 */
export function noAnswer(question, space) {
  const [unknown] = question.unknown;
  /** @param {string} text @param {string} href */
  const chip = (text, href) => h("a", { class: "chip word", href, dir: "auto" }, text);
  if (unknown === undefined) {
    const missing = question.terms.find(({ id }) => !space.has(id))?.id ?? 0;
    const others = spaces.filter((other) => canAnswer(question, other)).map(({ set }) => set.name);
    const links = others.map((name) => chip(name, addressWith({ set: name })));
    return h(
      "div",
      { id: "unknown", class: "heading" },
      h("h1", {}, wordLink(missing), h("span", { class: "operator" }, " is not in ", h("bdi", {}, space.set.name))),
      links.length > 0 && h("div", { class: "chips" }, note("Ask in"), links),
    );
  }
  const text = questionText();
  const at = text.lastIndexOf(unknown);
  const isAlone = text.trim() === unknown.trim();
  const close = suggestions(unknown);
  const links = (close.length ? close : page.examples.words).map((id) => {
    const corrected = text.slice(0, at) + typedForm(id, true) + text.slice(at + unknown.length);
    return chip(typedForm(id), askingAddress(isAlone ? typedForm(id) : corrected, [...MAP_VIEWS, "why"]));
  });
  const reason = page.leftOut
    ? `This page holds ${counted(page.size, "word")}. It may be among the ${whole(page.leftOut)} rarer ones left out.`
    : "A word gets a vector only if the text uses it often enough.";
  return h(
    "div",
    { id: "unknown", class: "heading" },
    h("h1", {}, h("span", { class: "operator" }, "No vector for "), h("bdi", {}, unknown)),
    note(reason),
    h("div", { class: "chips" }, note(close.length ? "Did you mean" : "Nothing is spelled like it. Try"), links),
  );
}
