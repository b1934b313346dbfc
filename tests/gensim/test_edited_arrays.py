"""Programs edit a gensim model's arrays by hand, and kernels check no bounds."""

import numpy as np
import pytest

import fastvec
from fastvec.gensim import Doc2Vec, FastText
from fastvec.gensim.vectorised import composing_at_once

from .test_doc2vec import DOCUMENTS
from .test_gensim import SMALL, TEXT


def shorten_points(model):
    points = model.wv.expandos["point"]
    points[0] = points[0][:-1]


@pytest.mark.parametrize(
    ("edit", "problem"),
    [
        (shorten_points, "codes and points disagree"),
        (lambda model: setattr(model, "syn1neg", model.syn1neg.ravel()), "syn1neg must have a row"),
        (lambda model: setattr(model, "cum_table", model.cum_table[:, None]), "cum_table must have an integer"),
        (lambda model: setattr(model, "negative", 0.5), "negative must be"),
        (lambda model: model.wv.expandos.update(sample_int=np.ones(1, np.uint32)), "sample_int has only 1"),
    ],
)
def test_inference_refuses_arrays_that_disagree(edit, problem):
    model = Doc2Vec(**SMALL | {"hs": 1, "sample": 0.01})
    model.build_vocab(DOCUMENTS[:9])
    edit(model)
    with pytest.raises(ValueError, match=problem):
        model.infer_vector(model.wv.index_to_key)


def test_n_grams_outside_their_matrix_are_refused():
    model = FastText(**SMALL | {"bucket": 100})
    model.build_vocab(TEXT[:9])
    model.wv.vectors_ngrams = model.wv.vectors_ngrams[:10]
    with pytest.raises(ValueError, match="100 buckets need a row each"):
        fastvec.Vectors.from_gensim(model)
    with pytest.raises(ValueError, match="buckets_word names rows outside"), composing_at_once(model):
        model.wv.adjust_vectors()
