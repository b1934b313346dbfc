"""Training, beside gensim, glove-python and SciPy."""

from functools import partial
from typing import Any

import numpy as np

import fastvec
from fastvec._base.checks import import_extra
from fastvec.train import Plan
from fastvec.training.postprocessing import Postprocessing
from fastvec.training.svd import truncated_svd

from .setting import EQUAL, Setting, Timed, timed, warm_up
from .synthetic import text_batches, topic_score

_PLAIN = EQUAL | {"rare_boost": 0, "weight_decay": 0}
# The last two tell the kernel's gain from the algorithm's.
VARIANTS = {
    "no options": {},
    "gensim's settings, no boost or decay": _PLAIN,
    "the same, share_negatives=False": _PLAIN | {"share_negatives": False},
}


def gensim_train(setting: Setting, method: str, options: dict[str, Any], threads: int) -> Timed:
    """Only gensim's `train` call is timed, in its faster corpus_file mode. It gets the same finishing steps."""
    names = {"dim": "vector_size", "negatives": "negative", "subsample": "sample", "learning_rate": "alpha"}
    names |= {"noise_exponent": "ns_exponent"}
    theirs = {names.get(name, name): options[name] for name in EQUAL if name not in ("combine", "subtract_mean")}
    model = import_extra("gensim.models", "bench").Word2Vec(sg=method == "skipgram", workers=threads, **theirs)
    model.build_vocab(corpus_file=setting.token_file)
    run = timed(
        partial(model.train, corpus_file=setting.token_file, total_words=model.corpus_total_words, epochs=model.epochs)
    )
    tables, counts = (model.wv.vectors, model.syn1neg), model.wv.expandos["count"]
    settings = Plan(method, options).settings_for(setting.corpus)
    matrix = Postprocessing.fitted(*tables, counts, settings).words(*tables)
    return Timed(run.seconds, fastvec.Vectors(model.wv.index_to_key, matrix))


def tuned(setting: Setting) -> dict[str, Any]:
    return vars(Plan("skipgram", {}).settings_for(setting.corpus))


def _contenders(setting: Setting, method: str, changes: dict[str, Any], more: dict[str, Any]) -> dict[str, Any]:
    """fastvec with each of `more` options, then both at gensim's settings with these changes."""
    warm_up(method=method, threads=setting.options.threads)
    train = partial(fastvec.train, setting.corpus, method, threads=setting.options.threads, progress=False)
    ours = {
        f"fastvec, {name}": partial(train, **options)
        for name, options in (more | {"gensim's settings": EQUAL | changes}).items()
    }
    return ours | {"gensim": partial(gensim_train, setting, method, EQUAL | changes, setting.options.threads)}


def _word2vec(method: str, changes: dict[str, Any], more: dict[str, Any], setting: Setting) -> None:
    title = " ".join([method, *(f"{name}={value}" for name, value in changes.items())])
    setting.by_turns(title, _contenders(setting, method, changes, more))


def time_to_scores(setting: Setting) -> None:
    """The `skipgram` stage with runs that change only `epochs`, and the first of those to reach gensim's scores."""
    short = {f"epochs={epochs}": {"epochs": epochs} for epochs in (2, 3, 4)}
    *ours, theirs = setting.by_turns("skipgram", _contenders(setting, "skipgram", {}, short | {"no options": {}}))
    reached = (
        row for row in ours[: len(short)] if all(row[score] >= theirs[score] for score in ("similarity", "analogy"))
    )
    first = next(reached, None)
    print(
        f"{first['skipgram']} reaches gensim's scores {first['speed']:.1f} times sooner" if first else "not reached",
        end="\n\n",
    )


def large_table(setting: Setting) -> None:
    """Whatever the corpus: one epoch of 30 million generated tokens, on a million words by 300."""
    generated = Setting(setting.options, setting.folder)
    generated.corpus = fastvec.Corpus.build(text_batches(30_000_000, 1_000_000), tokenizer="whitespace")
    contenders = _contenders(generated, "skipgram", {"dim": 300, "epochs": 1, "min_count": 1}, {})

    def describe(vectors: fastvec.Vectors) -> dict[str, Any]:
        epoch = sum(record.seconds for record in getattr(vectors, "history", ()))
        return {"words": len(vectors), "topic score": topic_score(vectors), "seconds in fastvec's epoch": epoch}

    setting.by_turns("a large table", contenders, describe)


def with_our_settings(setting: Setting) -> None:
    warm_up()
    ours = partial(fastvec.train, setting.corpus, threads=setting.options.threads, progress=False)
    theirs = partial(gensim_train, setting, "skipgram", tuned(setting), setting.options.threads)
    setting.by_turns("skipgram, fastvec's settings", {"fastvec": ours, "gensim": theirs})


def glove(setting: Setting) -> None:
    peer, threads, documents = import_extra("glove", "glove-python"), setting.options.threads, list(setting.corpus)
    count = partial(fastvec.cooccurrence, setting.corpus, 10, "harmonic", threads=threads, progress=False)
    counts = count()
    theirs = peer.Corpus({word: row for row, word in enumerate(counts.words)})

    def count_theirs() -> Any:
        theirs.fit(documents, window=10, ignore_missing=True)
        return theirs

    def train_theirs() -> fastvec.Vectors:
        model = peer.Glove(no_components=100, max_count=10)
        model.fit(theirs.matrix, epochs=15, no_threads=threads)
        return fastvec.Vectors(counts.words, model.word_vectors)

    # glove-python keeps one triangle of the matrix, without the diagonal.
    setting.by_turns(
        "counting", {"fastvec": count, "glove-python": count_theirs}, lambda found: {"cells": found.matrix.nnz}
    )
    warm_up(method="glove")
    ours = partial(fastvec.train, counts, "glove", epochs=15, x_max=10, threads=threads, progress=False)
    setting.by_turns("glove", {"fastvec": ours, "glove-python": train_theirs})


def svd(setting: Setting) -> None:
    from scipy.sparse.linalg import svds

    warm_up(method="svd")
    counts = fastvec.cooccurrence(setting.corpus, 5, "linear", progress=False)
    ppmi = counts.ppmi(smoothing=0.75).astype(np.float32)  # SciPy is faster in float32 too.

    def describe(factors: Any) -> dict[str, Any]:
        vectors = fastvec.Vectors(counts.words, factors[0] - factors[0].mean(axis=0))
        return setting.scores(vectors) | {"sum of singular values": float(factors[1].sum())}

    contenders = {
        "fastvec": partial(truncated_svd, ppmi, 100, 0, setting.options.threads),
        "svds, propack": partial(svds, ppmi, 100, solver="propack"),
        "svds": partial(svds, ppmi, 100),
    }
    setting.by_turns("factorising", contenders, describe)


def methods(setting: Setting) -> None:
    contenders = {}
    for method in ("cbow", "glove", "svd", "skipgram"):
        warm_up(method=method)
        contenders[method] = partial(
            fastvec.train, setting.corpus, method, threads=setting.options.threads, progress=False
        )
    setting.by_turns("no options", contenders)


STAGES = {
    "time-to-scores": time_to_scores,
    "skipgram": partial(_word2vec, "skipgram", {}, VARIANTS),
    "one-epoch": partial(_word2vec, "skipgram", {"epochs": 1}, {}),
    "cbow": partial(_word2vec, "cbow", {}, {}),
    "wide": partial(_word2vec, "skipgram", {"dim": 300}, {}),
    "large-table": large_table,
    "tuned": with_our_settings,
    "glove": glove,
    "svd": svd,
    "methods": methods,
}
