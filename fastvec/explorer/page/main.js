// The frame around the views. Every change of address draws the view anew.

import { addressWith, askingAddress, choice, chosenSpace, go, MAP_VIEWS, questionText, settings } from "./address.js";
import { canAnswer, noAnswer } from "./answer.js";
import { askView } from "./ask-view.js";
import { compareView, setSwitcher } from "./compare-view.js";
import { page } from "./data.js";
import { counted, h, note, whole } from "./elements.js";
import { learnView } from "./learn-view.js";
import { mapView } from "./map-view.js";
import { repaintPlane } from "./plane.js";
import { readQuestion } from "./question.js";
import { searchBox } from "./search.js";
import { spaces } from "./space.js";
import { whyView } from "./why-view.js";

/** Each view's name and caption. One whose input is missing is left out. */
const VIEWS = [
  ["ask", "Ask"],
  ["map", "Map"],
  ...(spaces.length > 1 ? [["compare", "Compare"]] : []),
  ...(page.corpus ? [["why", "Why close?"]] : []),
  ...(page.sets.some((set) => set.lessons) ? [["learn", "How it learns"]] : []),
];

/** @param {string} id */
function part(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} view */
function viewContents(view) {
  const space = chosenSpace();
  const taught = [space.set, ...page.sets].find((set) => set.lessons);
  if (view === "learn" && taught?.lessons) return learnView(taught.lessons);
  const question = readQuestion(questionText());
  if (view === "compare" && spaces.some((other) => canAnswer(question, other))) return compareView(question, space);
  if (!canAnswer(question, space)) return [noAnswer(question, space)];
  if (view === "why" && page.corpus) return whyView(question, space, page.corpus.contexts);
  return (view === "map" ? mapView : askView)(question, space);
}

/** @param {string} view */
function navigation(view) {
  const tabs = VIEWS.map(([name, caption]) => {
    const href = addressWith({ view: name, word: null, at: null });
    return h("a", { href, "aria-current": name === view && "page", "data-key": `view ${name}` }, caption);
  });
  const eligible = view === "learn" ? spaces.filter(({ set }) => set.lessons) : spaces;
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

const search = searchBox(
  "question",
  "A word, a - b + c, or a vs b",
  (text) => go(askingAddress(text, [...MAP_VIEWS, "why"]), true),
  true,
);
let subject = "";

function render() {
  const view = choice(
    "view",
    VIEWS.map(([name]) => name),
  );
  keepingPlace(() => {
    part("navigation").replaceChildren(...navigation(view));
    part("view").replaceChildren(...viewContents(view).filter((child) => !!child));
  });
  search.input.value = settings().get("q") ?? "";
  const heading = part("view").querySelector("h1")?.textContent ?? "";
  document.title = `${heading} · Word explorer`;
  part("status").textContent = heading;
  // A new subject starts at the top, but a click on a map leaves the map where it is.
  const staysPut = MAP_VIEWS.includes(view) ? view : `${view} ${heading}`;
  if (subject !== staysPut) scrollTo(0, 0);
  subject = staysPut;
}

function about() {
  const sets = page.sets.flatMap(({ name, method, ids, dim }) => [
    h("bdi", {}, name),
    `: ${counted(ids.length, "word")}, ${counted(dim, "dimension")}${method && method !== name ? `, ${method}` : ""}. `,
  ]);
  const { corpus, leftOut, size } = page;
  return [
    note(
      sets,
      leftOut > 0 && h("strong", {}, `It holds the first ${counted(size, "word")}, with ${whole(leftOut)} left out.`),
    ),
    corpus &&
      note(
        h("strong", {}, "This page holds passages of the corpus. "),
        `Whoever gets the file can read them. The corpus has ${counted(corpus.tokens, "token")} in ${counted(corpus.documents, "document")}.`,
      ),
    note("Made with fastvec. It works offline and sends nothing. Press / to search."),
  ];
}

part("search").append(search.element);
part("about").append(...about().filter((child) => !!child));
part("theme").onclick = () => {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
  repaintPlane();
};
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", repaintPlane);
addEventListener("hashchange", render);
addEventListener("click", (event) => {
  // Left to itself, a link in a notebook's frame would load the notebook.
  const link = event.target instanceof Element && event.target.closest("a");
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
