// Compare: each set's answer side by side, over a map that switches among them.

import {
  canAnswer,
  closenessColumn,
  hitsFor,
  metricSwitcher,
  questionHeading,
  questionTitle,
  usage,
} from "./answer.js";
import { page } from "./data.js";
import { absenceTag, card, h, note, switcher, table, whole, wordLink } from "./elements.js";
import { labelCard } from "./labels.js";
import { mapCard } from "./map-view.js";
import { readQuestion } from "./question.js";
import { spaces } from "./space.js";

/**
 * @typedef {import("./question.js").Question} Question
 * @typedef {import("./space.js").Space} Space
 * @typedef {{space: Space, question: Question, hits: import("./space.js").Hit[] | null}} Column
 */

/** @param {Space} space */
export function setSwitcher(space, among = spaces) {
  const options = among.map(({ set }) => [set.name, set.name]);
  return switcher("Vectors", "set", options, space.set.name);
}

/**
 * One set's list.
 * @param {Column} column
 * @param {(id: number) => string} agreement
 * @param {boolean} showsReading
 */
function answerList({ space, question, hits }, agreement, showsReading) {
  const title = h("h3", {}, h("bdi", {}, space.set.name));
  if (!hits) {
    // It may be a phrase that only this set makes of the text.
    const lacking = question.parts.flatMap(({ tokens }) => tokens).find(({ id }) => !space.has(id ?? -1));
    return h(
      "div",
      {},
      title,
      note("This set does not have the word", lacking && [" ", h("bdi", {}, lacking.text)], "."),
    );
  }
  const { terms } = question;
  const uses = terms.map(({ id }) => {
    const text = usage(id, space);
    return text && h("p", { class: "note uses" }, terms.length > 1 && [wordLink(id), ": "], text);
  });
  const closeness = closenessColumn(question, hits);
  const counts = space.set.counts ? [{ title: "Count", kind: "number" }] : [];
  const rows = hits.map((hit) => [
    [wordLink(hit.id, agreement(hit.id)), absenceTag(hit.id, spaces)],
    closeness.cell(hit),
    ...counts.map(() => whole(space.count(hit.id) ?? 0)),
  ]);
  const reading = showsReading && h("p", { class: "reading" }, "Read as ", questionTitle(question));
  return h("div", {}, title, reading, uses, table([{ title: "Word" }, closeness, ...counts], rows));
}

/** @param {string[]} texts */
function typedHeading(texts) {
  const warning = note("The sets read this in different ways, so their lists answer different questions.");
  return h("div", { class: "heading" }, h("h1", {}, h("bdi", {}, texts.join(" "))), warning);
}

/**
 * The view, or null if no set has an answer. Each set reads the question with its own tokeniser.
 * @param {string[]} texts
 * @param {Space} chosen
 */
export function compareView(texts, chosen) {
  const columns = spaces.map((space) => {
    const question = readQuestion(texts, space);
    return { space, question, hits: canAnswer(question, space) ? hitsFor(question, space, 10) : null };
  });
  const answered = columns.filter(({ hits }) => hits);
  if (!answered.length) return null;
  const given = answered.map(({ hits }) => (hits ?? []).map(({ id }) => id));
  /** @param {number} id */
  const votes = (id) => given.filter((ids) => ids.includes(id)).length;
  /** @param {number} id */
  const isAbsent = (id) => answered.some(({ space }) => !space.has(id));
  /** @param {number} id */
  const agreement = (id) =>
    given.length < 2 || isAbsent(id) ? "" : votes(id) === given.length ? "marked" : votes(id) > 1 ? "" : "lone";
  const agreed = given[0].filter((id) => votes(id) === given.length).length;
  const summary = note(
    `${agreed} of ${given[0].length} ${agreed === 1 ? "is" : "are"} `,
    h("span", { class: "marked" }, "in every list"),
    ". Others are in some, or ",
    h("span", { class: "lone" }, "in one alone"),
    ". Compare the order: each set has its own scale of closeness.",
    given.flat().some(isAbsent) && " A word that a set lacks cannot be in its list, so it shows no change of meaning.",
  );
  // The chosen set may lack the word, and the lists are of use all the same.
  const mapped = answered.find(({ space }) => space === chosen) ?? answered[0];
  const { question, space } = mapped;
  const map = mapCard(question, space, given[answered.indexOf(mapped)], "Aligned map");
  map.querySelector("h2")?.after(setSwitcher(space));
  if (space !== chosen) {
    const [lacking, shown] = [chosen, space].map(({ set }) => h("bdi", {}, set.name));
    map.firstElementChild?.after(note(lacking, " does not have the word, so the map shows ", shown, "."));
  }
  const readingsDiffer = new Set(answered.map((column) => JSON.stringify(column.question.terms))).size > 1;
  const lists = columns.map((column) => answerList(column, agreement, readingsDiffer));
  const letters = Math.max(0, ...given.flat().map((id) => page.words[id].length));
  return [
    readingsDiffer ? typedHeading(texts) : questionHeading(question, space, false),
    card(
      "lists",
      "Side by side",
      !question.isAxis && metricSwitcher(),
      h("div", { class: "lists", style: `--letters: ${letters}` }, lists),
      given.length > 1 && summary,
    ),
    space.set.labels ? h("div", { class: "with-side" }, map, labelCard(space)) : map,
  ];
}
