// Compare: each set's answer side by side, over a map that switches among them.

import { canAnswer, closenessColumn, hitsFor, metricSwitcher, questionHeading } from "./answer.js";
import { card, h, note, switcher, table, wordLink } from "./elements.js";
import { mapCard } from "./map-view.js";
import { spaces } from "./space.js";

/** @param {import("./space.js").Space} space */
export function setSwitcher(space, among = spaces) {
  const options = among.map(({ set }) => [set.name, set.name]);
  return switcher("Vectors", "set", options, space.set.name);
}

/**
 * @param {import("./question.js").Question} question
 * @param {import("./space.js").Space} space
 */
export function compareView(question, space) {
  const answers = spaces.map((other) => (canAnswer(question, other) ? hitsFor(question, other, 10) : null));
  const given = answers.filter((hits) => hits !== null);
  /** @param {number} id */
  const votes = (id) => given.filter((hits) => hits.some((hit) => hit.id === id)).length;
  /** @param {number} id */
  const agreement = (id) =>
    given.length < 2 ? "" : votes(id) === given.length ? "marked" : votes(id) > 1 ? "" : "lone";
  const lists = answers.map((hits, k) => {
    const title = h("h3", { dir: "auto" }, spaces[k].set.name);
    if (!hits) return h("div", {}, title, note("This set does not have the word."));
    const closeness = closenessColumn(question, hits);
    const rows = hits.map((hit) => [wordLink(hit.id, agreement(hit.id)), closeness.cell(hit)]);
    return h("div", {}, title, table([{ title: "Word" }, closeness], rows));
  });
  const agreed = given[0].filter(({ id }) => votes(id) === given.length).length;
  const summary = note(
    `${agreed} of ${given[0].length} ${agreed === 1 ? "is" : "are"} `,
    h("span", { class: "marked" }, "in every list"),
    ". Others are in some, or ",
    h("span", { class: "lone" }, "in one alone"),
    ". Compare the order: each set has its own scale of closeness.",
  );
  // The chosen set may lack the word, and the lists are of use all the same.
  const mapped = canAnswer(question, space) ? space : spaces[answers.indexOf(given[0])];
  const near = (answers[spaces.indexOf(mapped)] ?? []).map(({ id }) => id);
  const map = mapCard(question, mapped, near, "Aligned map");
  map.querySelector("h2")?.after(setSwitcher(mapped));
  return [
    questionHeading(question, mapped),
    card(
      "lists",
      "Side by side",
      !question.isAxis && metricSwitcher(),
      h("div", { class: "lists" }, lists),
      given.length > 1 && summary,
    ),
    map,
  ];
}
