import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import SIGMOIDLAB, command
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.io import wavfile
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import check_estimator

from sigmoidlab import ICA, LLE, UserError
from sigmoidlab.unsupervised.entropy import estimate_score, spacing_entropy
from sigmoidlab.unsupervised.ica import SeparationWarning
from sigmoidlab.unsupervised.signals import read_recording


def sources(seed, n=5000):
    random = np.random.default_rng(seed)
    peaks = random.normal(random.choice([-1, 1], n), 0.4)
    return stats.zscore(
        np.column_stack([random.random(n), random.laplace(size=n), random.exponential(size=n), peaks])
    )


def mixed(s, seed=0, channels=None):
    mixing = np.random.default_rng(seed).normal(size=(channels or s.shape[1], s.shape[1]))
    return s @ mixing.T + 7, mixing


def leak(model, mixing):
    """The mean share of other sources in each estimated one."""
    p = np.abs(model.components_ @ mixing)
    assert len(set(p.argmax(1))) == len(p)
    return (p.sum(1) / p.max(1) - 1).mean() / (len(p) - 1)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", [ICA(), LLE(n_components=1)], ids=["ICA", "LLE"])
def test_scikit_learns_estimator_checks(estimator):
    check_estimator(estimator)


def test_entropy_and_score_match_known_densities():
    random = np.random.default_rng(0)
    for law in (stats.norm(), stats.uniform(), stats.laplace()):
        assert spacing_entropy(law.rvs(50_000, random_state=random)) == pytest.approx(law.entropy(), abs=0.04)
    y = random.logistic(scale=3**0.5 / np.pi, size=50_000)
    exact = np.pi / 3**0.5 * np.tanh(np.pi * y / 12**0.5)
    assert np.abs(estimate_score(y).values - exact).mean() < 0.04


def test_mixed_shapes_leak_far_less_than_under_fastica():
    cases = [mixed(sources(seed), seed) for seed in range(100, 110)]
    ours, theirs = (
        np.median([leak(m.fit(x), a) for x, a in cases]) for m in (ICA(), FastICA(random_state=0))
    )
    assert ours < 0.55 * theirs


def test_quantised_sources_come_out_exactly_and_quantised_channels_do_not_mislead():
    s = np.round(stats.zscore(np.random.default_rng(0).logistic(size=(30_000, 3))) * 12)
    x, mixing = mixed(s)
    assert leak(ICA().fit(x), mixing) < 0.001
    for seed in range(10):
        x, mixing = mixed(sources(seed)[:, :2], seed)
        if np.linalg.cond(mixing) > 50:  # the weaker source would lie below the channels' steps
            continue
        coarse = np.round(x * 20 / x.std(0)) * x.std(0)
        assert leak(ICA().fit(coarse), mixing) < leak(FastICA(random_state=0).fit(coarse), mixing) + 0.03


@given(seed=st.integers(0, 1000), exponent=st.integers(-6, 6))
def test_order_sign_and_scale_follow_the_rule_and_the_inverse_is_exact(seed, exponent):
    x, _ = mixed(sources(seed, 1500), seed)
    x[:, 0] *= 10.0**exponent
    model = ICA().fit(x)
    s = model.transform(x)
    np.testing.assert_allclose(s.std(0), 1, atol=1e-5)
    np.testing.assert_allclose(model.inverse_transform(s), x, rtol=1e-5, atol=1e-5 * np.abs(x).min())
    assert (np.diff(np.linalg.norm(model.mixing_, axis=0)) <= 0).all()
    assert (model.mixing_.max(0) > -model.mixing_.min(0)).all()


def test_fewer_components_and_redundant_channels():
    x, mixing = mixed(sources(0)[:, :3], channels=6)
    assert leak(ICA(3).fit(x + np.random.default_rng(1).normal(0, 0.01, x.shape)), mixing) < 0.02
    padded = np.column_stack([x[:, :3], x[:, 0], np.full(len(x), 0.1)])
    with pytest.warns(SeparationWarning, match="only 3 sources"):
        model = ICA().fit(padded)
    assert leak(model, np.vstack([mixing[:3], mixing[0], [0, 0, 0]])) < 0.02
    np.testing.assert_allclose(model.inverse_transform(model.transform(padded)), padded, atol=1e-8)


def test_spikes_do_not_take_over():
    x, mixing = mixed(sources(0))
    x[[5, 900, 3000]] = np.random.default_rng(0).normal(0, 1e5, (3, 4))
    model = ICA().fit(x)
    assert model.spikes_.tolist() == [5, 900, 3000]
    assert leak(model, mixing) < 0.02


def test_it_says_when_it_cannot_separate_or_has_not_converged():
    s = sources(0)
    s[:, 0] = np.random.default_rng(1).normal(size=len(s))
    with warnings.catch_warnings(action="error"):
        assert ICA().fit(mixed(s)[0]).gaussian_.sum() == 1
    with pytest.warns(ConvergenceWarning):
        ICA(max_iter=1).fit(mixed(s)[0])
    s[:, 1] = np.random.default_rng(2).normal(size=len(s))
    with pytest.warns(SeparationWarning, match="look Gaussian"):
        assert ICA().fit(mixed(s)[0]).gaussian_.sum() == 2


def test_the_command_separates_audio_without_clipping_and_rebuilds_it():
    s = sources(0, 8000)[:, :2]
    mixing = np.array([[2.0, 0.6], [1.0, -0.9]]) * 2000
    wavfile.write("left.wav", 8000, (s @ mixing[0]).astype(np.int16))
    wavfile.write("right.wav", 8000, (s @ mixing[1] / 32768).astype(np.float32))
    words = ("separate", "left.wav", "right.wav", "--output", "out", "--remove", "2")
    answer = command(*words, program=SIGMOIDLAB)
    assert (answer.returncode, answer.stderr) == (0, "")
    for k in range(2):
        rate, sound = wavfile.read(f"out/source-{k + 1}.wav")
        assert (rate, np.abs(sound).max() < 32767) == (8000, True)
        assert abs(np.corrcoef(sound, s[:, k])[0, 1]) > 0.999
    np.testing.assert_allclose(
        pd.read_csv("out/mixing.csv", index_col=0).abs() * 32768, np.abs(mixing), atol=100
    )
    np.testing.assert_allclose(wavfile.read("out/rebuilt.wav")[1], s[:, :1] * mixing[:, 0], atol=200)
    assert Path("out/separation.png").exists()
    assert "--overwrite" in command(*words, program=SIGMOIDLAB).stderr
    Path("out/source-of-my-own.wav").touch()
    assert command(*words[:-2], "--overwrite", program=SIGMOIDLAB).returncode == 0
    assert [path.name for path in sorted(Path("out").glob("*.wav"))] == [
        "source-1.wav",
        "source-2.wav",
        "source-of-my-own.wav",
    ]


@pytest.mark.parametrize(
    "time", [np.arange(500) / 250, np.arange(500) // 100, pd.date_range("2020-01-01", periods=500, freq="s")]
)
@pytest.mark.parametrize("header", [True, False])
def test_a_time_column_is_not_a_signal(time, header):
    frame = pd.DataFrame(sources(0, 500), columns=["T", "b", "c", "d"])
    frame.insert(0, "when", time)
    frame.to_csv("t.csv", index=False, header=header)
    recording = read_recording([Path("t.csv")])
    np.testing.assert_allclose(recording.values, sources(0, 500))
    assert len(recording.others[recording.time][1]) == 500
    np.testing.assert_allclose(
        read_recording([Path("t.csv")], ["c" if header else "3", "1"]).values, sources(0, 500)[:, [2, 0]]
    )


@pytest.mark.parametrize(
    ("rate", "sound", "message"),
    [
        (44100, np.zeros(100), "differ in rate"),
        (8000, np.zeros(99), "differ in length"),
        (8000, np.full(100, np.nan), "NaN"),
    ],
)
def test_files_that_do_not_match_are_named(rate, sound, message):
    wavfile.write("a.wav", 8000, np.zeros(100))
    wavfile.write("b.wav", rate, sound)
    with pytest.raises(UserError, match=message):
        read_recording([Path("a.wav"), Path("b.wav")])


def test_clocks_counters_and_markers_are_left_out_and_survive_a_rebuild(cli):
    frame = pd.DataFrame(sources(0, 2000), columns=list("abcd"))
    jitter = np.random.default_rng(0).normal(0, 0.004, 2000)
    frame.insert(0, "packet", np.arange(2000) % 256)
    frame.insert(3, "lsl", (1.6e9 + np.arange(2000) / 250 + jitter).round(3))
    frame["cue"] = (np.arange(2000) % 97 == 0) * 2
    frame.to_csv("t.csv", index=False)
    printed = cli("separate", "t.csv", "--output", "out", "--remove", "1").stdout
    assert all(f"Left out {name}," in printed for name in ("packet", "lsl", "cue")) and "4 sources" in printed
    rebuilt = pd.read_csv("out/rebuilt.csv")
    assert list(rebuilt) == list(frame)
    pd.testing.assert_frame_equal(
        *(own[["packet", "lsl", "cue"]] for own in (rebuilt, frame)), check_exact=True
    )


def test_a_truncated_wav_says_so():
    wavfile.write("whole.wav", 1000, (sources(0, 2000)[:, :2] * 1000).astype(np.int16))
    Path("cut.wav").write_bytes(Path("whole.wav").read_bytes()[:4044])
    assert read_recording([Path("whole.wav")]).notes == []
    assert "cut short. Only its first 1.0 s" in read_recording([Path("cut.wav")]).notes[0]
