"""What counts as a label, wherever it comes from."""

import json
import logging

import numpy as np
import pandas as pd
import pytest

import fastvec
from fastvec import evaluate
from fastvec.cli import main
from fastvec.text.labelled import read_labelled

TEXTS = ["red apple", "blue sky", "red sky", "green grass"]


def labels_of(source, given=None, label_column=None, separator=None, known=(), **options):
    """Each row's labels, or None where they are missing."""
    documents, rows = read_labelled(source, given, label_column, separator, options)
    found = rows.labels(sum(len(batch.documents) for batch in documents), known)
    each = np.split(np.array(found.names, object)[found.numbers], found.ends[1:-1])
    return [None if is_missing else own.tolist() for own, is_missing in zip(each, found.is_missing, strict=True)]


@pytest.fixture(params=["given", "frame", "csv", "jsonl"])
def read(request, tmp_path):
    def read(cells, **options):
        frame = pd.DataFrame({"text": (TEXTS * 2)[: len(cells)], "label": pd.Series(cells, dtype=object)})
        if request.param == "given":
            return labels_of(frame["text"], cells, **options)
        path = tmp_path / f"rows.{request.param}"
        if request.param == "csv":
            frame.to_csv(path, index=False)
        else:
            frame.to_json(path, orient="records", lines=True)
        return labels_of(frame if request.param == "frame" else path, None, "label", **options)

    return read


def spelled(rows):
    return [row and [str(label) for label in row] for row in rows]


def test_a_number_is_one_label_however_it_is_written(read):
    assert spelled(read([1, 1.0, "1", "1.0", 2.5])) == [["1"]] * 4 + [["2.5"]]
    assert read(["1.0", "TRUE"], known=[1, True, False]) == [[1], [True]]


def test_case_and_spaces_give_way_to_the_commonest_spelling(read, caplog):
    with caplog.at_level(logging.INFO, "fastvec"):
        assert read(["billing ", "Billing", "Billing", "tech"]) == [["Billing"]] * 3 + [["tech"]]
    assert "as 'Billing'" in caplog.text


def test_known_labels_that_differ_only_in_case_stay_apart(read):
    assert read(["b", "B", "c"], known=["B", "b", "C"]) == [["b"], ["B"], ["C"]]


@pytest.mark.parametrize("mark", ["NULL", "\\N", "#N/A", None])
def test_a_missing_label_is_no_class(read, mark):
    with pytest.warns(UserWarning, match="skipped 1 of 3"):
        assert read(["a", mark, "NA"]) == [["a"], None, ["NA"]]


@pytest.mark.parametrize("cells", [["[0, 8)", "[8, 12)"], ["[0,8]", "(8,12]"]])
def test_intervals_are_names(read, cells):
    assert read(cells) == [[cell] for cell in cells]


@pytest.mark.parametrize("mark", ",|;#")
def test_labels_that_are_joined_need_their_separator(read, mark):
    cells = ["a", "b", f"a{mark} b"]
    with pytest.raises(ValueError, match=f"label_separator='\\{mark}'"):
        read(cells)
    assert read(cells, separator=mark) == [["a"], ["b"], ["a", "b"]]
    assert read(cells, separator=False) == read(cells, known=cells) == [[cell] for cell in cells]


def test_a_mark_inside_a_name_is_no_separator(read):
    assert read(["C", "C#", "Food, drink"]) == [["C"], ["C#"], ["Food, drink"]]


def test_an_object_of_ones_and_zeros_gives_its_labels(read):
    assert read([{"POS": 1.0, "NEG": 0.0}, {"POS": 0.0, "NEG": 1.0}]) == [["POS"], ["NEG"]]
    with pytest.raises(ValueError, match="'name': 'POS'"):
        read([{"name": "POS"}])


@pytest.mark.parametrize(("yes", "no"), [(1, 0), ("1", "0"), ("Yes", "no"), (True, False), ("x", None), (1.0, 0.0)])
def test_columns_that_say_yes_or_no_are_a_label_each(tmp_path, yes, no):
    frame = pd.DataFrame({"text": TEXTS[:3], "rude": [yes, no, yes], "threat": [yes, no, no]})
    frame.to_csv(tmp_path / "a.csv", index=False)
    expected = [["rude", "threat"], [], ["rude"]]
    assert labels_of(frame, None, ["rude", "threat"]) == expected
    assert labels_of(tmp_path / "a.csv", None, ["rude", "threat"]) == expected
    assert labels_of(frame["text"], frame[["rude", "threat"]]) == expected


def test_columns_of_names_are_pooled():
    frame = pd.DataFrame({"text": TEXTS[:2], "first": ["a", "b"], "second": ["c", None]})
    assert labels_of(frame, None, ["first", "second"]) == [["a", "c"], ["b"]]


def test_a_group_has_the_label_of_its_rows():
    lines = pd.DataFrame({"order": [1, 2, 1], "item": ["a", "b", "c"], "shop": [None, "y", "x"]})
    assert labels_of(lines, None, "shop", group_by="order") == [["x"], ["y"]]
    with pytest.raises(ValueError, match="give each group one"):
        labels_of(lines.fillna("z"), None, "shop", group_by="order")


def test_a_folder_for_each_class(tmp_path):
    for k, text in enumerate(TEXTS):
        folder = tmp_path / "all" / ["pos", "neg"][k % 2]
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{k}.txt").write_text(text.replace(" ", "\n"))
    root = tmp_path / "all"
    for source in (root, str(root / "*" / "*.txt"), [root / "neg", root / "pos"]):
        assert labels_of(source) == [["neg"], ["neg"], ["pos"], ["pos"]]
    assert evaluate.classification(fastvec.train_classifier(root, threads=1), root).total == 4
    with pytest.raises(ValueError, match="folder within a folder"):
        fastvec.train_classifier(tmp_path)
    with pytest.raises(ValueError, match="pass Path objects"):
        fastvec.train_classifier(list(map(str, root.glob("*/*"))), ["a", "b"] * 2)


def test_continuing_and_testing_keep_the_classifiers_own_labels(write):
    first = fastvec.train_classifier(TEXTS, [1, 2, 1, 2], threads=1)
    path = write("more.csv", "text,label\nred apple,1.0\ngreen grass,2.0\n")
    assert fastvec.train_classifier(path, label_column="label", init=first, threads=1).labels == [1, 2]
    assert evaluate.classification(first, path, label_column="label").accuracy == 1


def test_a_classifier_sees_the_markup_that_tells_its_labels_apart(tmp_path):
    texts = [f"<script>alert({k})</script>" for k in range(30)] + [""] * 30
    fastvec.train_classifier(texts, ["bad"] * 30 + ["fine"] * 30, threads=1).save(tmp_path / "c.parquet")
    ((label, chance),) = fastvec.load(tmp_path / "c.parquet").top(["<script>alert(77)</script>"], k=1)[0]
    assert label == "bad"
    assert chance > 0.9


def test_tags_that_training_never_met_are_left_out():
    classifier = fastvec.train_classifier(TEXTS, ["a", "b", "a", "b"], threads=1)
    np.testing.assert_array_equal(*classifier.probabilities(["red apple", "<p>red apple</p>"]))


def test_the_commands_take_columns_and_ids(write, tmp_path, capsys):
    rows = write(
        "rows.csv", "".join(f'r{k},{text.replace(" ", ",")},"{"a,b"[k % 2 * 2 :]}"\n' for k, text in enumerate(TEXTS))
    )
    columns = ["--column", "1", "--column", "2"]
    out = str(tmp_path / "c.parquet")
    assert main(["classify", "train", str(rows), *columns, "--label-column=3", "--label-separator=,", "-o", out]) == 0
    assert fastvec.load(out).labels == ["a", "b"]
    capsys.readouterr()
    assert main(["classify", "predict", out, str(rows), *columns, "--id-column", "0", "--json", "--threads=1"]) == 0
    assert [json.loads(line)["id"] for line in capsys.readouterr().out.splitlines()] == ["r0", "r1", "r2", "r3"]


@pytest.mark.parametrize("flags", [["--encoding", "a", "--encoding", "b"], ["--dim=2", "--dim=3"], ["-o", "other"]])
def test_any_other_flag_twice_is_an_error(flags, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["train", "a.txt", "-o", "out", *flags])
    assert "given twice" in capsys.readouterr().err


@pytest.mark.parametrize(
    "cells", [("1", "0", "NA"), ("yes", "no", "unsure"), (1, 0, 2), ("1", "0", "0.25"), ("ja", "nein", "ja")]
)
def test_an_odd_cell_among_yes_and_no_is_shown(cells):
    yes, no, odd = cells
    frame = pd.DataFrame({"text": TEXTS, "a": [yes, no, yes, odd], "b": [no, yes, yes, no]})
    with pytest.raises(ValueError, match=f"it has '?{odd}"):
        labels_of(frame, None, ["a", "b"])


def test_a_row_that_answers_no_column_is_missing(write):
    with pytest.warns(UserWarning, match="skipped 1 of 2"):
        assert labels_of(write("a.csv", "text,a,b\nx,1.00,0.00\ny,,\n"), None, ["a", "b"]) == [["a"], None]


def test_lists_of_letters_are_no_matrix():
    assert labels_of(TEXTS[:2], [["x", "y"], ["y", "n"]]) == [["x", "y"], ["n", "y"]]


def test_tables_in_folders_need_their_label_column(write, tmp_path):
    for name in ("train", "test"):
        write(f"{name}/rows.csv", "text,label\nred,a\nblue,b\n")
    with pytest.raises(ValueError, match="label_column="):
        fastvec.train_classifier(tmp_path, column="text")


def test_class_weights_name_labels_in_any_spelling():
    first, second = (
        fastvec.train_classifier(TEXTS, ["1", "A", "1", "A"], class_weight=weights, threads=1).probabilities(TEXTS)
        for weights in ({1: 2, "a": 3}, {"1": 2, "A": 3})
    )
    np.testing.assert_array_equal(first, second)


def test_the_estimator_keeps_the_classes_of_y():
    pytest.importorskip("sklearn")
    from fastvec.sklearn import TextClassifier

    y = ["a", "A", "NULL", "['a']"] * 5
    estimator = TextClassifier().fit(TEXTS * 5, y)
    assert (estimator.classes_.tolist(), estimator.score(TEXTS * 5, y)) == (sorted(set(y)), 1)
