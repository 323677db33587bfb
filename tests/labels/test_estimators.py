import pickle

import numpy as np
import pytest

import chronoc
from benchmarks import classes

pytest.importorskip("sklearn")

from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline


@pytest.fixture(scope="module")
def labelled():
    X = list(chronoc.samples(classes.timing(2, 30, seed=1)).values())
    return X, np.array([10 * int(frame["label"][0][1]) for frame in X])


def test_a_pipeline_under_cross_validation(labelled):
    pipeline = make_pipeline(chronoc.ChronicleTransformer(top=4), LogisticRegression())
    assert cross_val_score(pipeline, *labelled, cv=2).mean() >= 0.9


def test_a_grid_search_finds_the_window_that_holds_the_delay(labelled):
    search = GridSearchCV(chronoc.ChronicleClassifier(), {"window": [5, 100]}, cv=2, refit=False)
    assert search.fit(*labelled).best_params_ == {"window": 100}


def test_the_classifier_keeps_its_labels_and_takes_any_form_of_sequence(labelled):
    X, y = labelled
    model = pickle.loads(pickle.dumps(chronoc.ChronicleClassifier().fit(X, y)))
    assert model.predict(X).tolist() == y.tolist()
    assert model.predict([frame.to_pandas() for frame in X[:4]]).tolist() == y[:4].tolist()
    chances = model.predict_proba([[(0, "A"), (45, "B")], []])
    assert chances[0, 1] > 0.7
    assert chances.sum(axis=1) == pytest.approx([1, 1])
    assert model.predict([[]])[0] in (0, 10)
    with pytest.raises(chronoc.OptionError, match="list of sequences"):
        model.predict(X[0])


def test_the_transformer_mines_without_labels(labelled):
    transformer = chronoc.ChronicleTransformer().fit(labelled[0])
    assert transformer.transform(labelled[0]).shape == (60, len(transformer.get_feature_names_out()))
    assert any({"B", "C"} <= set(one.types) for one in transformer.spec_.chronicles.values())


def test_a_pipeline_survives_a_fold_in_which_nothing_is_found():
    X, y = [[(0, "A"), (5, "B")]] * 12, [0, 0, 1] * 4
    pipeline = make_pipeline(chronoc.ChronicleTransformer(), LogisticRegression()).fit(X, y)
    assert pipeline.predict(X[:1]).tolist() == [0]
    assert pipeline[0].get_feature_names_out().tolist() == ["no chronicle"]
