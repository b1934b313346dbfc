"""fastText's command line, with its flags and its output."""

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields
from functools import partial
from inspect import signature
from itertools import chain
from typing import Any

from .._base.arrays import Matrix, slices
from .._base.checks import InputError
from .._base.destination import Destination
from .._base.notices import warn
from .._base.results import printable
from ..text.files import BLOCK_BYTES
from ..vectors.fasttext.model import TOKEN, Lines
from ..vectors.formats.exporting import write_file
from .arguments import Args
from .FastText import _FastText, model_of, predict_lines, scores, train_supervised, train_unsupervised
from .training import lines_in, lines_of

_SWITCHES = ("saveOutput", "qnorm", "retrain", "qout")
_QUANTISING = ("cutoff", "retrain", "qnorm", "qout", "dsub")
_THREADS = 12  # The command line's default, unlike the module's.
_AS_BYTES = "surrogateescape"  # What is not UTF-8 is printed as it was read.


def _number(kind: type, typed: Any, name: str = "the command") -> Any:
    try:
        return kind(typed)
    except ValueError:
        raise InputError(f"{name} takes a{' whole' * (kind is int)} number, not {typed!r}") from None


def _flags(words: list[str]) -> dict[str, Any]:
    kinds: dict[str, Any] = {field.name: type(field.default) for field in fields(Args) if field.name != "model"}
    kinds |= {"input": str, "output": str, "cutoff": int, "dsub": int}
    found = dict[str, Any](thread=_THREADS)
    rest = iter(words)
    known = ", -".join([*kinds, *_SWITCHES])
    for flag in rest:
        if flag.startswith("-autotune"):
            raise InputError(f"{flag} is not supported; `fastvec classify train` needs no tuning, so use that")
        if not flag.startswith("-") or (name := flag[1:]) not in (*kinds, *_SWITCHES):
            raise InputError(f"{'' if flag == '-h' else f'Unknown argument: {flag}. '}The flags are -{known}")
        value = name in _SWITCHES or next(rest, None)
        if value is None:
            raise InputError(f"{flag} is missing an argument")
        found[name] = _number(kinds[name], value, flag) if kinds.get(name) in (int, float) else value
    if not (found.get("input") and found.get("output")):
        raise InputError("Empty input or output path. Pass -input FILE and -output NAME")
    return found


def _destinations(flags: dict[str, Any], endings: Iterable[str]) -> list[Destination]:
    inputs = [flags[name] for name in ("input", "pretrainedVectors") if flags.get(name)]
    return [Destination(flags["output"] + ending, inputs, in_place=True) for ending in endings]


def _rows(names: Iterable[bytes] | None, vectors: Matrix) -> bytes:
    layout = b"%.5g " * vectors.shape[1] + b"\n"
    rows = (layout % tuple(row) for row in vectors.tolist())
    return b"".join(rows if names is None else map(b" ".join, zip(names, rows, strict=True)))


def _print(text: bytes | str) -> None:
    """Another program gets the exact bytes, as from fastText. A terminal gets nothing that could steer it."""
    content = text if isinstance(text, bytes) else text.encode("utf-8", _AS_BYTES)
    if sys.stdout.isatty():
        content = printable(content.decode("utf-8", _AS_BYTES), keep="\t\n").encode()
    sys.stdout.buffer.write(content)
    sys.stdout.buffer.flush()


def _arriving() -> Iterator[bytes]:
    """Whole lines of standard input, as soon as they are there."""
    held: list[bytes] = []
    for block in iter(partial(sys.stdin.buffer.read1, BLOCK_BYTES), b""):  # type: ignore[union-attr]
        end = block.rfind(b"\n") + 1
        if end:
            yield b"".join([*held, block[:end]])
            held = []
        held.append(block[end:])
    yield b"".join(held)


def train(kind: str, *words: str) -> None:
    flags = _flags(list(words))
    for name in flags.keys() & set(_QUANTISING):
        warn(f"-{name} has no effect on training; pass it to quantize")
        del flags[name]
    model_path, *paths = _destinations(flags, [".bin", ".vec", *[".output"] * flags.pop("saveOutput", False)])
    del flags["output"]
    model = train_supervised(**flags) if kind == "supervised" else train_unsupervised(model=kind, **flags)
    model.save_model(model_path)
    header = model_of(model).header
    vectors = (_rows(*block) for block in model_of(model).all_word_vectors())
    outputs = [_rows(header.entries[-header.output_rows :], model.get_output_matrix())] if paths[1:] else []
    for path, size, blocks in zip(paths, (header.n_words, header.output_rows), (vectors, outputs), strict=False):
        write_file(path, chain([b"%d %d\n" % (size, header.settings.dim)], blocks))


def quantize(*words: str) -> None:
    flags = _flags(["-epoch", str(Args.epoch), *words])
    (path,) = _destinations(flags, [".ftz"])
    model = _FastText(flags.pop("output") + ".bin")
    for name in flags.keys() - signature(model.quantize).parameters.keys():
        warn(f"-{name} has no effect on quantize")
        del flags[name]
    model.quantize(**flags)
    model.save_model(path)


def score(by_label: bool, model: str, path: str, k: str = "1", threshold: str = "0") -> None:
    own = _FastText(model)
    (examples, precision, recall), labels = scores(own, path, _number(int, k), _number(float, threshold))
    names = {"F1-Score": "f1score", "Precision": "precision", "Recall": "recall"}
    for label, figures in labels.items() if by_label else ():
        cells = (f"{title} : {figures[name]:.6f}  ".replace("nan", "-" * 8) for title, name in names.items())
        _print(f"{''.join(cells)} {label}\n")
    digits = ".3f" if by_label else ".3g"
    _print(f"N\t{examples}\nP@{k}\t{precision:{digits}}\nR@{k}\t{recall:{digits}}\n")


def predict(with_chances: bool, model: str, path: str, k: str = "1", threshold: str = "0") -> None:
    own = _FastText(model)
    for text, spans in map(lines_in, _arriving()) if path == "-" else [lines_of(path, "predicting")]:
        for block in slices(len(spans), 1 << 16):
            lines = Lines(text, spans[block])
            found = predict_lines(own, lines, _number(int, k), _number(float, threshold), _AS_BYTES)
            rows = (map("{} {:g}".format, *row) if with_chances else row[0] for row in zip(*found, strict=True))
            _print("".join(" ".join(row) + "\n" for row in rows))


def print_word_vectors(model: str) -> None:
    own = _FastText(model)
    for words in map(TOKEN.findall, _arriving()):
        _print(_rows(words, model_of(own).word_vectors(words)))


def print_sentence_vectors(model: str) -> None:
    own = _FastText(model)
    for block in filter(None, _arriving()):
        for line in block.decode("utf-8", "replace").removesuffix("\n").split("\n"):
            _print(_rows(None, own.get_sentence_vector(line)[None]))


def print_ngrams(model: str, word: str) -> None:
    if word != word.encode(errors="replace").decode():
        raise InputError(f"{word!a} is not UTF-8; convert it")
    own = _FastText(model)
    ngrams, rows = own.get_subwords(word)
    _print(_rows([ngram.encode() for ngram in ngrams[: len(rows)]], model_of(own).input_rows(rows)))


def _answer_questions(prompt: str, size: int, ask: Callable[..., list[tuple[float, str]]], k: str) -> None:
    _print(prompt)
    words = (word.decode("utf-8", "replace") for block in _arriving() for word in TOKEN.findall(block))
    for question in zip(*[words] * size, strict=False):
        _print("".join(f"{word} {cosine:g}\n" for cosine, word in ask(*question, _number(int, k), _AS_BYTES)) + prompt)


def nn(model: str, k: str = "10") -> None:
    _answer_questions("Query word? ", 1, _FastText(model).get_nearest_neighbors, k)


def analogies(model: str, k: str = "10") -> None:
    _print(f"Loading model {model}\n")
    _answer_questions("Query triplet (A - B + C)? ", 3, _FastText(model).get_analogies, k)


COMMANDS: dict[str, Callable[..., None]] = {
    **{kind: partial(train, kind) for kind in ("supervised", "skipgram", "cbow")},
    "quantize": quantize,
    "test": partial(score, False),
    "test-label": partial(score, True),
    "predict": partial(predict, False),
    "predict-prob": partial(predict, True),
    "print-word-vectors": print_word_vectors,
    "print-sentence-vectors": print_sentence_vectors,
    "print-ngrams": print_ngrams,
    "nn": nn,
    "analogies": analogies,
}


def run(name: str = "", *words: str) -> None:
    usage = f"usage: fastvec fasttext <command> <args>, with fastText's flags; the commands are {', '.join(COMMANDS)}"
    if name in ("-h", "--help"):
        return print(usage)
    if name not in COMMANDS:
        raise InputError(usage)
    wanted = signature(COMMANDS[name])
    try:
        wanted.bind(*words)
    except TypeError:
        parts = (f"<{key}>" if own.default is own.empty else f"[<{key}>]" for key, own in wanted.parameters.items())
        raise InputError(f"usage: fastvec fasttext {name} {' '.join(parts)}") from None
    COMMANDS[name](*words)
