"""Similarity and analogy files, in the layouts of published sets and as people save them."""

import zipfile

import pytest

from fastvec import Vectors, evaluate
from fastvec.evaluate.gold import read_pairs, read_questions

pytestmark = pytest.mark.filterwarnings("error")

PAIRS = [(f"left{k}", f"right{k}", rating) for k, rating in enumerate([6, 2.5, 9.25, 4, 0, 7.5])]
QUESTIONS = [("one", ["he", "she", "king", "queen"]), *[("two", [f"{w}{k}x" for w in "pqrs"]) for k in range(5)]]
V = Vectors(["a", "b", "c"], [[1, 0], [1, 0.1], [0, 1]])


def pairs(layout, above="", below=""):
    return (
        above + "".join(layout.format(a=a, b=b, r=r, k=k, n=k + 1) + "\n" for k, (a, b, r) in enumerate(PAIRS)) + below
    )


def questions(layout, above=""):
    return above + "".join(layout.format(*words, s=s, k=k) + "\n" for k, (s, words) in enumerate(QUESTIONS))


@pytest.mark.parametrize(
    "text",
    [
        pairs("{a} {b} {r}", "# a comment\n#another one\n\n"),
        pairs("{a}\t{b}\t{r}\r", "\ufeff# Word 1\tWord 2\tHuman (mean)\r\n"),
        pairs("{a}, {b}, {r},", "Pairs that were rated in May\n"),
        pairs('"{a}";"{b}";"{r}"', "Wort eins;Wort zwei;Urteil\n").replace(".", ","),
        pairs('"{a}"\t"{b}"\t{r}', "Report\t\t\n\t\t\n"),
        pairs("{a} {b} {r}", "Word 1 Word 2 Human (mean)\n"),
        pairs("{a},{b},{r}", "Report,,\nMade in,2020,\nWord 1,Word 2,Human (mean)\n", ",,\n"),
        pairs("{a},{b},{r},3,{k}", "Word 1,Word 2,Human (mean),1,2\n"),  # WordSim-353's set1.csv
        pairs("{a}\t{b}\tA\t{r}\t2.7\t1\t0.4", "word1\tword2\tPOS\tSimLex999\tconc(w1)\tSimAssoc333\tSD(SimLex)\n"),
        pairs("{a}\t{b}\tV\t{r}\tNONE"),  # SimVerb-3500
        pairs("t\t{a}\t{b}\t{r}", "#i: identical\n#t: topically related\n"),  # WordSim-353, annotated
        pairs("{k},{a},{b},{r}", ",word1,word2,similarity\n"),
        pairs("{k},{a},{b},{r}"),
        pairs("{r}\t{a}\t{b}"),
        pairs("0.3,{r},{b},{a}", "score sd,score,word2,word1\n"),
        pairs("{k},{a},{b},3,{r}", "id,a,b,first,mean\n"),
        pairs("{a} {b} {r} 1 2", "WORD1 WORD2 AVG_SCORE STD SCORES..\n").replace("4 1 2", "4 1 2 3 4"),  # HyperLex
        pairs("{a}:{b}:{r}:n:v", "#WORD1:WORD2:GOLDSTANDARD:POS1:POS2\n"),
        pairs("{a},{b},{r}", "0,1,2\n"),  # From pandas, without names.
        pairs("{k},{r},{a},{b}", ",0,1,2\n"),
        pairs('"{n}" "{a}" "{b}" {r}', '"word1" "word2" "score"\n'),  # From R.
        pairs("{n}. {a} {b} {r}"),
        pairs("{k},{k},{a},{b},{r}", ",Unnamed: 0,word1,word2,value\n"),
        pairs("{a},{b},{k},{k},{r}", "word1,word2,mean_frequency,n_ratings,similarity\n"),
        pairs("p{k},{a},{b},0.3,{r}", "id,left,right,sd,value\n"),
        pairs("{a},{b},{r}", "id1,id2,value\n"),
        pairs("{a}\t{b}\t{r}\t{r}\t{r}"),  # The mean, and then each rater's own.
        pairs("{a},{b},{r},checked", "word1,word2,score\n"),
        *(pairs(f"{{a}}{mark}{{b}}{mark}{{r}}").replace("9.25", f"9.25{mark}sure{mark}2") for mark in "\t,; "),
        *(pairs(f"{{a}}{mark}{{b}}{mark}{{r}}").replace(f"{mark}6", f"{mark}6{mark}3") for mark in "\t,; "),
        pairs("{a}\t{b}\t{r}\tnote{k}").replace("\tnote0", ""),
        pairs("{a},{b},{r},{k}").replace("7.5,5", "7.5,"),
    ],
)
def test_layouts_of_pairs(write, text):
    assert read_pairs(write("pairs", text)).items == PAIRS


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        (
            pairs('{k}\t{a}\tn\t{b}\tv\t" a <b> {a} </b> is here\tand a <b> {b} </b> " too\t{r}\t1\t2'),
            [1, 3, 7],
        ),  # SCWS
        (pairs("{a}\t{b}\t{r}\t7\t{k}"), [0, 1, 2]),
        (pairs("{a},{b},{r},1", "word1,word2,similarity,relatedness\n"), ["word1", "Word2", "similarity"]),
        (pairs("{a},{b},{r},4,4", "Word 1,Word 2,1,2,3\n"), [0, 1, "1"]),
        (pairs("{a},{b},{r},note{k}"), [0, 1, 2]),
        (pairs("{r},{a},{b},0.3"), [1, 2, 0]),
    ],
)
def test_two_readings_are_an_error_and_columns_chooses(write, text, columns):
    path = write("pairs", text)
    with pytest.raises(ValueError, match=r"the columns \d \(.*could each hold .* columns="):
        read_pairs(path)
    assert read_pairs(path, columns).items == PAIRS


@pytest.mark.parametrize("below", [",,4.9\n", "Mean,,4.9\n", "Total: 6 pairs in all\n"])
def test_totals_are_skipped_with_a_warning(write, below):
    with pytest.warns(UserWarning, match="line 7: skipped"):
        assert read_pairs(write("pairs", pairs("{a},{b},{r}", below=below))).items == PAIRS


def test_any_word_can_be_rated(write):
    for text, first in [
        ("#happy glad 9\nsad glad 1", ("#happy", "glad", 9)),
        ("New York,Los Angeles,5\nsad,glad,1", ("New York", "Los Angeles", 5)),
        ("wiki:Rome wiki:Gaul 5\nwiki:Po wiki:Nile 1", ("wiki:Rome", "wiki:Gaul", 5)),
        ("0 1 2\n0 2 1", ("0", "1", 2)),
        ("17 23 5\n18 24 1", ("17", "23", 5)),
        ("1,pope,1492,5\n2,sad,glad,1\n3,up,down,1\n4,in,out,2", ("pope", "1492", 5)),
        ("word1 word2 5\nsad glad 1", ("word1", "word2", 5)),
    ]:
        assert read_pairs(write("pairs", text)).items[0] == first


@pytest.mark.parametrize(
    "text",
    ["Word 1,Word 2,Human (mean),1,2\na,b,6,3,9\na,c,2,4,0", "a-n b-v 50\na-n c-j 3", "Report,,\nx,y,z\na,b,6\na,c,2"],
)
def test_short_files_are_scored(write, text):
    score = evaluate.similarity(V, write("pairs", text))
    assert (score.total, score.covered, score.spearman) == (2, 2, pytest.approx(1))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *[(f"a\tb\t{rating}\na\tc\t2\nb\tc\t1", "line 1") for rating in ("8.5?", "inf")],
        ("a b 1\na c high\nb c 2", "line 2"),
        ("a b 1\nb c 2\nlost\na c 3", "line 3"),
        ("a,b,1\na,c,7,35", "line 2"),
        ("a,b,1\n,c,3\nb,c,2", "line 2"),
        ("word1,word2,score\n", "no line with two words"),
        ("", "no line with two words"),
    ],
)
def test_damaged_pairs_give_their_line(write, text, message):
    with pytest.raises(ValueError, match=message):
        read_pairs(write("pairs", text))


def test_columns_are_checked_and_reach_report(write):
    path = write("pairs", "x,y,low,high\na,b,1,9\na,c,2,0")
    assert evaluate.report(V, similarity=path, columns=["x", "y", "high"])[0]["score"] == pytest.approx(1)
    for columns, message in [
        ("high", "takes a list"),
        ([0, 1], "takes a list"),
        ([0, 0, 2], "twice"),
        ([0, 1, 4], "from 0 to 3"),
        (["x", "y", "mean"], "no column 'mean'"),
    ]:
        with pytest.raises(ValueError, match=message):
            evaluate.similarity(V, path, columns=columns)


@pytest.mark.parametrize("separator", [" ", "\t", ",", ", ", ";"])
@pytest.mark.parametrize(
    "above", ["", "# a b c d\n", "Report\n", "word1 word2 word3 word4\n", "Some questions for you\n"]
)
def test_questions_under_section_lines(write, separator, above):
    lines = [" ".join(words) for _, words in QUESTIONS]
    text = "\r\n".join([above + ": one", lines[0], ": two", *lines[1:]]).replace(" ", separator)
    assert read_questions(write("questions", text.replace("#", "# "))).items == QUESTIONS


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        (questions("{k},{s},{},{},{},{}", ",type,word1,word2,word3,target\n"), None),
        (questions("{3},{0},{1},{2},{s}", "Report,,,,\nanswer,a,b,c,category\n"), None),
        (questions("{s},{0},{2},{1},{3}", "type,a,b,a*,b*\n"), None),
        (questions("{s},{},{},{},{}", "type,w0,w1,w2,w3\n"), None),
        (questions("{s},{3},{0},{1},{2}", "type,target,word_one,word_two,word_three\n"), None),
        (questions("{} {} {} {s} {}"), [0, 1, 2, 4, 3]),
        (questions("{s},{},{},{},{}", "kind,p,q,r,s\n"), ["p", "q", "r", "s", "kind"]),
    ],
)
def test_questions_in_tables(write, text, columns):
    assert read_questions(write("questions", text), columns).items == QUESTIONS


@pytest.mark.parametrize(
    "text",
    [
        questions("{} {} {} {s} {}"),
        questions("{k},{},{},{},{}", "id,p,q,r,s\n"),
        questions("{} : {} :: {} : {}"),
        questions("{},{},{},{}", "0,1,2,3\n"),
        questions("{},{},{},{}", "V1,V2,V3,V4\n"),
    ],
)
def test_spare_columns_of_questions(write, text):
    assert [words for _, words in read_questions(write("questions", text)).items] == [words for _, words in QUESTIONS]


@pytest.mark.parametrize("text", [": s\np q r\np q r s", ": s\np q r s t\np q r s\np q r s", "p q r s\np q r"])
def test_damaged_questions_give_their_line(write, text):
    with pytest.raises(ValueError, match="line 2"):
        read_questions(write("questions", text))


@pytest.mark.parametrize("mark", ["\t", ",", ";"])
@pytest.mark.parametrize("rating", ["", "n/a", "NA", "NaN", "#N/A", "-", "?"])
@pytest.mark.parametrize("place", [0, 1, 2])
@pytest.mark.parametrize("header", [[], ["word1,word2,score"]])
def test_an_unrated_pair_counts_as_left_out(write, mark, rating, place, header):
    lines = ["a,b,9", "a,c,0"]
    lines.insert(place, f"b,c,{rating}")
    score = evaluate.similarity(V, write("pairs", "\n".join(header + lines).replace(",", mark)))
    assert (score.total, score.covered, score.spearman) == (3, 2, pytest.approx(1))


def test_several_columns_that_could_hold_a_questions_words_are_an_error(write):
    with pytest.raises(ValueError, match="could each hold the words.*columns="):
        read_questions(write("questions", questions("{} {} {} {} note{k}")))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_encodings(write, encoding):
    vectors = Vectors(["a", "é", "c", "d"], [[1, 0], [1, 0.1], [0, 1], [0.1, 1]])
    rated, asked = write("pairs", "a c 0\na é 9\n".encode(encoding)), write("questions", "a é c d".encode(encoding))
    assert evaluate.similarity(vectors, rated, encoding=encoding).covered == 2
    assert evaluate.analogies(vectors, asked, encoding=encoding).correct == 1
    assert evaluate.report(vectors, similarity=rated, analogies=asked, encoding=encoding)["coverage"] == [1] * 5
    with pytest.raises(ValueError, match=r"pairs, line \d.*encoding="):
        evaluate.similarity(vectors, rated)


def test_a_row_of_zeros_is_not_covered_and_is_no_answer(write):
    vectors = Vectors(["a", "b", "c", "D", "d", "absent"], [[1, 0], [1, 0.1], [0, 1], [0, 0], [0, -1], [0, 0]])
    score = evaluate.similarity(vectors, write("pairs", "a b 9\na c 0\na absent 5\nc D 0\n"))
    assert (score.covered, score.total) == (3, 4)
    score = evaluate.analogies(vectors, write("questions", "a b c absent\na b c d\n"))
    assert (score.covered, score.correct) == (1, 1)
    assert evaluate.weat(vectors, ["a", "absent"], ["c"], ["b"], ["d"]).missing == ["absent"]
    assert [word for word, _ in evaluate.rank_along(vectors, "a", "c")] == ["d", "b"]


def test_every_file_of_an_archive_counts(tmp_path):
    with zipfile.ZipFile(tmp_path / "questions.zip", "w") as archive:
        for number, (section, words) in enumerate(QUESTIONS):
            archive.writestr(f"{number}.txt", f": {section}\n{' '.join(words)}\n")
    assert read_questions(tmp_path / "questions.zip").items == QUESTIONS
