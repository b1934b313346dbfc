"""The explorer page for Gibbon: its cost to write, its speed in a browser, and how well it keeps to the library.

python -m bench.explorer [--screenshot docs/explorer.png]    (needs playwright, and chromium on the PATH)
"""

import argparse
import shutil
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

import fastvec

OPENED = """new MutationObserver(() => {
    if (document.querySelector(".labels a")) window.openedAt ??= performance.now();
}).observe(document, {childList: true, subtree: true})"""

# From the change of address until a frame with the answer has been laid out and its map drawn.
ASK = """async address => {
    const started = performance.now();
    await new Promise(done => {
        addEventListener("hashchange", done, {once: true});
        location.hash = new URLSearchParams(address);
    });
    await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
    const words = [...document.querySelectorAll("#neighbours td:first-child .word")].map(link => link.textContent);
    return [performance.now() - started, words];
}"""


def measure(tab, model, path, queries):
    tab.add_init_script(OPENED)
    tab.goto(path.as_uri())
    print(f"usable after {tab.wait_for_function('window.openedAt').json_value() / 1000:.2f} s")
    words = np.random.default_rng(0).choice(model.words, queries, replace=False).tolist()
    for view, metric in [("ask", "cosine"), ("ask", "distance"), ("map", "cosine"), ("why", "cosine")]:
        times, lists = zip(*(tab.evaluate(ASK, {"view": view, "metric": metric, "q": q}) for q in words), strict=True)
        print(f"{view} by {metric}: median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms")
        if view == "ask":
            truths = model.most_similar_batch(words, metric=metric.replace("distance", "euclidean"))
            shared = [len(set(found) & dict(truth).keys()) for found, truth in zip(lists, truths, strict=True)]
            print(f"  {statistics.mean(shared):.2f} of the top 10 agree with most_similar")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="a saved model of Gibbon (default: train one)")
    parser.add_argument("--queries", type=int, default=100)
    parser.add_argument("--screenshot", help="where to save a picture of the page")
    options = parser.parse_args()
    corpus = fastvec.datasets.gibbon()
    model = fastvec.load(options.model) if options.model else fastvec.train(corpus)
    fastvec.cooccurrence([["a", "b"]], min_count=1)  # So that compiling is not timed.
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        started, processor = time.perf_counter(), time.process_time()
        path = fastvec.explore(
            model, Path(folder, "gibbon.html"), corpus=corpus, title="Decline and Fall", word="empire"
        )
        seconds = f"{time.perf_counter() - started:.1f} s ({time.process_time() - processor:.1f} s of CPU)"
        print(f"written in {seconds}: {path.stat().st_size / 1e6:.1f} MB")
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        measure(browser.new_page(viewport={"width": 1280, "height": 900}), model, path, options.queries)
        if options.screenshot:
            tab = browser.new_page(viewport={"width": 1200, "height": 872}, device_scale_factor=1.5)
            tab.goto(path.as_uri())
            tab.wait_for_selector(".labels a")
            tab.screenshot(path=options.screenshot)


if __name__ == "__main__":
    main()
