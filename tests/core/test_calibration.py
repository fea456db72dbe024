import numpy as np
import pytest
from scipy.special import expit

from fastlearn._data import Examples, check_matrix
from fastlearn._scores import Calibration, softmax

ROWS = 4000
NO_FEATURES = check_matrix(np.zeros((ROWS, 1)))


@pytest.mark.parametrize("classes", [2, 5, 200])
@pytest.mark.parametrize("scale", [0.004, 1, 30])
def test_the_scale_that_made_the_labels_is_found(classes, scale):
    random = np.random.default_rng(0)
    logits = random.normal(size=(ROWS, classes)) * 3
    labels = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    calibration = Calibration(usual_scale=max(scale / 3, 1))
    add(calibration, (np.diff(logits) if classes == 2 else logits) / scale, Examples.of(NO_FEATURES, labels))
    assert calibration.link.scale == pytest.approx(scale, rel=0.1)


def add(calibration, scores, examples):
    calibration.validate(lambda _, part: scores[part], scores.shape[1], examples)


def test_several_labels_a_row_get_an_offset_too():
    random = np.random.default_rng(0)
    scores = random.normal(size=(ROWS, 10))
    truth = random.random(scores.shape) < expit(2.5 * scores - 1)
    starts = np.concatenate([[0], np.cumsum(truth.sum(axis=1))])
    calibration = Calibration(multi_label=True)
    add(calibration, scores, Examples(NO_FEATURES, truth.nonzero()[1].astype(np.int32), starts, np.ones(ROWS)))
    assert calibration.link[:2] == pytest.approx((2.5, -1), rel=0.07)


def test_a_few_right_answers_do_not_make_it_certain():
    calibration = Calibration()
    add(calibration, np.array([[1.0], [-1.0]]), Examples.of(NO_FEATURES.slice(0, 2), np.array([1, 0])))
    assert 1 < calibration.link.scale < 2


def test_very_low_scores_give_probabilities_that_sum_to_one():
    wanted = np.exp([0, -1, -2]) / np.exp([0, -1, -2]).sum()
    np.testing.assert_allclose(softmax(np.array([[-1000.0, -1001, -1002]]))[0], wanted)


@pytest.mark.parametrize("bend", [0, 0.5])
def test_the_link_bends_only_if_the_labels_ask_for_it(bend):
    random = np.random.default_rng(0)
    scores = random.normal(size=(ROWS, 20))
    gaps = 8 * (scores.max(axis=1, keepdims=True) - scores)
    logits = -np.log1p(bend * gaps) / bend if bend else -gaps
    calibration = Calibration(3, may_bend=True)
    add(calibration, scores, Examples.of(NO_FEATURES, (logits + random.gumbel(size=logits.shape)).argmax(axis=1)))
    assert calibration.link.bend == pytest.approx(bend, rel=0.3)
    assert np.abs(calibration.link.probabilities(scores, False) - softmax(logits)).max() < 0.05


def test_a_stream_is_calibrated_alike_however_it_is_cut_and_seldom_anew():
    generator = np.random.default_rng(0)
    scores, rows = generator.normal(size=(700, 3)).astype(np.float32), check_matrix(np.ones((700, 1)))
    examples = Examples.of(rows, (scores + generator.gumbel(size=scores.shape)).argmax(axis=1))
    stream, whole, links = Calibration(), Calibration(), set()
    stream.record(scores[:640], examples.slice(0, 640))
    for row in range(640, 700):
        stream.record(scores[row : row + 1], examples.slice(row, row + 1))
        links.add(stream.link)
    whole.record(scores, examples)
    assert len(links) == 2 and stream.link == whole.link and whole.link.scale == pytest.approx(1, abs=0.2)
