"""Speed and scores by the number of threads, beside gensim's, as a table and a plot."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

import fastvec
from fastvec._base import machine
from fastvec._base.results import Table

from .setting import EQUAL, Setting, argument_parser, warm_up
from .training_peers import gensim_train

_PANELS = {"tokens a second": "log", "similarity": "linear", "analogy": "linear"}


def measure(setting: Setting, method: str, threads: int) -> list[dict[str, Any]]:
    """Both trainers take turns, at gensim's settings."""
    contenders = {
        "fastvec": partial(fastvec.train, setting.corpus, method, threads=threads, progress=False, **EQUAL),
        "gensim": partial(gensim_train, setting, method, EQUAL, threads),
    }
    title = f"threads={threads}"
    tokens = setting.corpus.n_tokens * EQUAL["epochs"]
    return [
        {
            "trainer": row[title],
            "threads": threads,
            "tokens a second": round(tokens / row["seconds"]),
            "similarity": row["similarity"],
            "analogy": row["analogy"],
        }
        for row in setting.by_turns(title, contenders)
    ]


def plot(rows: list[dict[str, Any]], title: str) -> Figure:
    figure = Figure(figsize=(12, 4), layout="constrained")
    figure.suptitle(title)
    threads = sorted({row["threads"] for row in rows})
    for axes, (column, scale) in zip(figure.subplots(ncols=len(_PANELS)), _PANELS.items(), strict=True):
        for trainer in ("fastvec", "gensim"):
            own = Table(row for row in rows if row["trainer"] == trainer)
            axes.plot(own["threads"], own[column], marker="o", label=trainer)
        axes.set_xscale("log", base=2)
        axes.set_xticks(threads, map(str, threads))
        axes.set(xlabel="threads", ylabel=column, yscale=scale)
        if scale == "linear":  # From zero, so that a score's noise does not look like a trend.
            axes.set_ylim(0, 1.1 * max(row[column] for row in rows))
        axes.grid(alpha=0.3)
    figure.axes[0].legend()
    return figure


def main() -> None:
    cores = machine.cores()
    doubling = sorted({min(2**power, cores) for power in range(cores.bit_length() + 1)})
    parser = argument_parser(__doc__)
    parser.add_argument("--threads", type=int, nargs="+", default=doubling, help="default: 1, 2, 4... up to all cores")
    parser.add_argument("--method", choices=["skipgram", "cbow"], default="skipgram")
    parser.add_argument("-o", "--output", type=Path, default="scaling.png")
    options = parser.parse_args()
    if not options.output.parent.is_dir():
        parser.error(f"there is no folder {options.output.parent}")
    warm_up(method=options.method)
    with tempfile.TemporaryDirectory() as folder:
        setting = Setting(options, Path(folder))
        rows = [row for threads in sorted(options.threads) for row in measure(setting, options.method, threads)]
    fewest = {row["trainer"]: row["tokens a second"] for row in reversed(rows)}
    print(Table(row | {"speed-up": row["tokens a second"] / fewest[row["trainer"]]} for row in rows))
    plot(rows, f"{options.method}, {setting.corpus.n_tokens:,} tokens, {cores} cores").savefig(options.output, dpi=100)
    print(f"The plot is in {options.output}")


if __name__ == "__main__":
    main()
