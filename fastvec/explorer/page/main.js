// The frame around the views. Every change of address draws the view anew.

import {
  addressWith,
  choice,
  chosenSpace,
  go,
  MAP_VIEWS,
  noteDrawn,
  notedScroll,
  noteScroll,
  questionText,
  settings,
} from "./address.js";
import { canAnswer, retryAddress } from "./answer.js";
import { askView } from "./ask-view.js";
import { compareView, setSwitcher } from "./compare-view.js";
import { page } from "./data.js";
import { counted, h, note, whole } from "./elements.js";
import { learnView } from "./learn-view.js";
import { mapView } from "./map-view.js";
import { noAnswer } from "./no-answer.js";
import { repaintPlane } from "./plane.js";
import { readQuestion } from "./question.js";
import { searchBox } from "./search.js";
import { spaces } from "./space.js";
import { followTheme } from "./theme.js";
import { secondWord, whyView } from "./why-view.js";

const TITLE = page.title || "Word explorer";

/** Each view's name and caption. One whose input is missing is left out. */
const VIEWS = [
  ["ask", "Ask"],
  ["map", "Map"],
  ...(spaces.length > 1 ? [["compare", "Compare"]] : []),
  ...(page.corpora.length ? [["why", "Why close?"]] : []),
  ...(page.sets.some((set) => set.training) ? [["learn", "How it learns"]] : []),
];

/** @param {string} id */
function part(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} view */
function viewContents(view) {
  const space = chosenSpace();
  const trained = [space, ...spaces].find(({ set }) => set.training);
  if (view === "learn" && trained?.set.training) return learnView(trained.set.training, trained);
  const second = view === "why" && secondWord(space);
  const texts = second ? [questionText(), second] : [questionText()];
  const comparison = view === "compare" && compareView(texts, space);
  if (comparison) return comparison;
  const question = readQuestion(texts, space);
  if (!canAnswer(question, space)) return [noAnswer(question, space)];
  if (view === "why" && space.set.evidence) return whyView(question, space, space.set.evidence);
  return (view === "map" ? mapView : askView)(question, space);
}

/** @param {string} view */
function navigation(view) {
  const tabs = VIEWS.map(([name, caption]) => {
    const href = addressWith({ view: name, at: null, nearest: null });
    return h("a", { href, "aria-current": name === view && "page", "data-key": `view ${name}` }, caption);
  });
  const eligible = view === "learn" ? spaces.filter(({ set }) => set.training) : spaces;
  const space = eligible.includes(chosenSpace()) ? chosenSpace() : eligible[0];
  const sets = spaces.length > 1 && view !== "compare" ? [setSwitcher(space, eligible)] : [];
  return [h("nav", { "aria-label": "Views" }, tabs), ...sets];
}

/**
 * Runs a redrawing, and gives the focus and the scroll positions to the elements that replace their holders.
 * @param {() => void} redraw
 */
function keepingPlace(redraw) {
  const focused = document.activeElement;
  const key = focused?.getAttribute("data-key");
  const scrollers = () => [...document.querySelectorAll("[data-scrolls]")];
  const scrolled = new Map(
    scrollers().map((box) => [box.getAttribute("data-scrolls"), [box.scrollLeft, box.scrollTop]]),
  );
  redraw();
  for (const box of scrollers()) {
    const [left, top] = scrolled.get(box.getAttribute("data-scrolls")) ?? [0, 0];
    box.scrollTo(left, top);
  }
  if (focused?.isConnected) return;
  const successor = [...document.querySelectorAll("[data-key]")].find(
    (other) => other.getAttribute("data-key") === key,
  );
  (successor instanceof HTMLElement ? successor : part("view")).focus({ preventScroll: true });
}

const search = searchBox("question", "A word, a - b + c, or a vs b", (text) => go(retryAddress(text), true));
let [shownView, shownHeading] = ["", ""];

/**
 * Back returns to where the reader was. A new subject starts at the top, but a click on a map leaves it where it is.
 * @param {string} view
 * @param {string} heading
 */
function scrollFor(view, heading) {
  const [noted, map] = [notedScroll(), document.getElementById("map")];
  const isNew = heading !== shownHeading;
  if (noted !== undefined) scrollTo(0, noted);
  else if (view !== shownView || (isNew && !MAP_VIEWS.includes(view))) scrollTo(0, 0);
  // On a narrow screen, the list of marked words lies below the map.
  else if (isNew && view === "map" && map && map.getBoundingClientRect().top < 0) map.scrollIntoView();
  [shownView, shownHeading] = [view, heading];
  noteDrawn();
}

function render() {
  const view = choice(
    "view",
    VIEWS.map(([name]) => name),
  );
  keepingPlace(() => {
    part("view").replaceChildren(...viewContents(view).filter((child) => !!child));
    part("navigation").replaceChildren(...navigation(view)); // Second, since a view may add to the address.
  });
  search.input.value = settings().get("q") ?? "";
  const heading = part("view").querySelector("h1")?.textContent ?? "";
  document.title = `${heading} · ${TITLE}`;
  part("status").textContent = heading;
  scrollFor(view, heading);
}

function about() {
  const sets = page.sets.flatMap(({ name, method, ids, dim }) => [
    h("bdi", {}, name),
    `: ${counted(ids.length, "word")}, ${counted(dim, "dimension")}${method && method !== name ? `, ${method}` : ""}. `,
  ]);
  const { corpora, leftOut, size } = page;
  const sizes = corpora.flatMap((corpus) => {
    const names = spaces.filter((space) => space.corpus === corpus).map(({ set }) => set.name);
    const owner = corpora.length > 1 ? [" of ", h("bdi", {}, names.join(", "))] : [];
    return [
      " The corpus",
      ...owner,
      ` has ${counted(corpus.tokens, "token")} in ${counted(corpus.documents, "document")}.`,
    ];
  });
  return [
    note(
      sets,
      leftOut > 0 && h("strong", {}, `It holds the first ${counted(size, "word")}, with ${whole(leftOut)} left out.`),
    ),
    corpora.length > 0 &&
      note(h("strong", {}, "This page holds passages of the corpus. "), "Whoever gets the file can read them.", sizes),
    note("Made with fastvec. It works offline and sends nothing. Press / to search."),
  ];
}

part("title").textContent = TITLE;
part("title").classList.toggle("own", !!page.title);
part("search").append(search.element);
part("about").append(...about().filter((child) => !!child));
followTheme(part("theme"), repaintPlane);
history.scrollRestoration = "manual"; // The browser would scroll before the view is drawn.
let noting = 0;
addEventListener("scroll", () => {
  clearTimeout(noting); // Browsers limit how often the history may change.
  noting = setTimeout(noteScroll, 120);
});
addEventListener("hashchange", render);
addEventListener("click", (event) => {
  // Left to itself, a link in a notebook's frame would load the notebook.
  const link = event.target instanceof Element && event.target.closest("a[href]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(link.getAttribute("href") ?? "#");
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  search.input.focus();
  search.input.select();
});
render();
