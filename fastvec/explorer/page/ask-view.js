// Ask: a word's or a sum's neighbours, or the words along an axis.

import { addressWith, chosenMetric, settings } from "./address.js";
import { axisEnds, closenessColumn, hitsFor, metricSwitcher, questionChip, questionHeading } from "./answer.js";
import { page } from "./data.js";
import { card, decimal, h, meter, note, table, whole, wordLink } from "./elements.js";
import { labelKey, labelTag } from "./labels.js";
import { passageCard } from "./passages.js";
import { plane } from "./plane.js";
import { readQuestion } from "./question.js";
import { localScene } from "./scenes.js";
import { spaces } from "./space.js";
import { typedForm } from "./spelling.js";
import { listedWords, wordListEditor } from "./word-lists.js";

/**
 * @typedef {import("./question.js").Question} Question
 * @typedef {import("./space.js").Space} Space
 */

const [LISTED, MAPPED] = [10, 40];

function exampleLinks() {
  const { words, analogy, axis } = page.examples;
  const [a, b, c] = (analogy.length ? analogy : words).map((id) => typedForm(id, true));
  const texts = [
    ...words.map((id) => typedForm(id)),
    analogy.length ? `${a} - ${b} + ${c}` : b && `${a} + ${b}`,
    axis.length === 2 && axis.map((id) => typedForm(id, true)).join(" vs "),
  ];
  const links = texts.map((text) => text && questionChip(readQuestion([text], spaces[0])));
  return h("div", { id: "examples", class: "chips" }, note("Try"), links);
}

/**
 * @param {Question} question
 * @param {Space} space
 * @param {import("./space.js").Hit[]} hits
 */
function neighbourTable(question, space, hits) {
  const { counts } = space.set;
  const byCosine = chosenMetric() === "cosine";
  /** @param {number} id */
  const whyLink = (id) => {
    const href = addressWith({ view: "why", with: typedForm(id), word: null });
    return h("a", { href, "aria-label": `Why is ${typedForm(id)} close?` }, "Why?");
  };
  /** @type {({title: string, kind?: string, cell: (hit: typeof hits[0]) => any} | false | null)[]} */
  const wanted = [
    { title: "Word", cell: ({ id }) => [wordLink(id), labelTag(id, space)] },
    closenessColumn(question, hits),
    {
      title: byCosine ? "Distance" : "Cosine",
      kind: "number optional",
      cell: (hit) => decimal(byCosine ? hit.distance : hit.cosine),
    },
    counts && { title: "Count", kind: "number", cell: ({ id }) => whole(space.count(id) ?? 0) },
    space.corpus && question.terms.length === 1 && { title: "", kind: "number", cell: ({ id }) => whyLink(id) },
  ];
  const columns = wanted.filter((column) => !!column);
  const rows = hits.map((hit) => columns.map(({ cell }) => cell(hit)));
  return table(columns, rows);
}

/**
 * @param {Question} question
 * @param {Space} space
 */
function neighbourCards(question, space) {
  const hits = hitsFor(question, space, MAPPED);
  const showsMore = settings().has("more");
  const listed = hits.slice(0, showsMore ? MAPPED : LISTED);
  const href = addressWith({ more: showsMore ? null : 1 });
  const more = hits.length > LISTED && h("a", { href, "data-key": "more" }, showsMore ? "Show fewer" : "Show more");
  const chosen = [...new Set(question.terms.map(({ id }) => id))];
  const scene = localScene([...chosen, ...hits.map(({ id }) => id)], space, [space]);
  const labelOf = space.set.labels && space.label.bind(space);
  const meaning =
    chosenMetric() === "cosine"
      ? "Cosine is 1 for words used alike, and near 0 for unrelated ones. "
      : "Distance also counts a vector's length, which depends on frequency. ";
  const quoted = chosen.length === 1 ? chosen[0] : hits[0]?.id;
  return [
    h(
      "div",
      { class: "columns" },
      card(
        "neighbours",
        "Nearest words",
        metricSwitcher(),
        neighbourTable(question, space, listed),
        note(meaning, more),
      ),
      card(
        "neighbourhood",
        "Neighbourhood",
        null,
        plane(scene, { chosen, near: listed.map(({ id }) => id), labelOf }, false),
        labelKey(Array.from(scene.ids), space),
        note(`The ${hits.length} nearest words, with those used alike placed together.`),
      ),
    ),
    quoted !== undefined && passageCard("passages", quoted, space),
  ];
}

/**
 * @param {Question} question
 * @param {Space} space
 */
function axisCards(question, space) {
  const { terms } = question;
  const ends = axisEnds(question, space, LISTED).map((hits, end) => {
    const columns = [{ title: "Word" }, { title: "Cosine", kind: "bar" }];
    const rows = hits.map(({ id, cosine }) => [
      wordLink(id),
      meter(Math.abs(cosine), decimal(cosine), end ? "against" : ""),
      ...(space.set.counts ? [whole(space.count(id) ?? 0)] : []),
    ]);
    if (space.set.counts) columns.push({ title: "Count", kind: "number" });
    return card(`end-${end}`, ["Towards ", wordLink(terms[end].id)], null, table(columns, rows));
  });
  const usual = terms.flatMap(({ id }) => [id, ...space.nearest([{ id, sign: 1 }], 3).map((hit) => hit.id)]);
  const own = listedWords("placed", space);
  const held = [...new Set([...usual, ...own])].filter((id) => space.has(id));
  const placed = space.measure(terms, held).sort((a, b) => b.cosine - a.cosine);
  const reach = Math.max(...placed.map(({ cosine }) => Math.abs(cosine))) || 1;
  const rows = placed.map(({ id, cosine }) => [
    wordLink(id, own.includes(id) ? "marked" : ""),
    h("span", { class: cosine < 0 ? "track against" : "track", style: `--at: ${0.5 - cosine / reach / 2}` }),
    decimal(cosine),
  ]);
  const poles = h(
    "span",
    { class: "poles" },
    h("span", {}, "← ", wordLink(terms[0].id)),
    h("span", {}, wordLink(terms[1].id), " →"),
  );
  const columns = [{ title: "Word" }, { title: poles, kind: "wide" }, { title: "Cosine", kind: "number" }];
  return [
    h("div", { class: "columns" }, ends),
    card("placed", "Place your own words", null, wordListEditor("placed", own, space), table(columns, rows)),
  ];
}

/**
 * @param {Question} question
 * @param {Space} space
 */
export function askView(question, space) {
  const top = h("div", { class: "top" }, questionHeading(question, space), exampleLinks());
  return [top, ...(question.isAxis ? axisCards : neighbourCards)(question, space)];
}
