import errno
import multiprocessing
import os
import signal
from pathlib import Path

import pandas as pd
import pytest
import torch
from helpers import SMALL, WITHOUT_STEPS, train

import reale
from reale.data.loading import load_dataset
from reale.engine import training
from reale.registry import installed_models
from reale.runs.run import Run

SETTINGS = SMALL | {"epochs": 7, "validate_every": 2}
# The server imports torch once, and has run none of it when it forks.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["reale.runs.trainer"])


def train_until(data, folder, key, number, function, calls, checkpoint_seconds):
    """Train, and get the signal during a call of one of the engine's functions."""
    original, seen = getattr(training, function), []

    def signalled(*arguments):
        seen.append(None)
        if len(seen) == calls:
            os.kill(os.getpid(), number)
        return original(*arguments)

    setattr(training, function, signalled)
    torch.set_num_threads(1)
    try:
        train(load_dataset(data), folder, key, SETTINGS, device="cpu", checkpoint_seconds=checkpoint_seconds)
    except KeyboardInterrupt:
        os._exit(128 + signal.SIGINT)


def interrupt(data, folder, key="reale", number=signal.SIGKILL, function="train_epoch", calls=4, checkpoint_seconds=0):
    process = processes.Process(
        target=train_until, args=(data, folder, key, number, function, calls, checkpoint_seconds)
    )
    process.start()
    process.join()
    assert process.exitcode == (-number if number == signal.SIGKILL else 128 + number)
    return list(folder.glob("checkpoint-*"))


def result(folder):
    history = pd.read_csv(folder / "history.csv").drop(columns="seconds")
    return (folder / "weights.safetensors").read_bytes(), history.to_csv()


def assert_ends_as_an_unbroken_run(data, folder, key="reale"):
    for place in (folder, folder.with_name("unbroken")):
        train(load_dataset(data), place, key, SETTINGS)
    assert result(folder) == result(folder.with_name("unbroken"))
    assert not list(folder.glob("checkpoint-*")) and not list(folder.glob(".partial*"))


@pytest.mark.parametrize("key", [key for key in installed_models() if key not in WITHOUT_STEPS])
def test_a_killed_run_resumes_to_the_same_weights(key, toy_folder, tmp_path, caplog):
    caplog.set_level("INFO")
    interrupt(toy_folder, tmp_path / "run", key)
    assert_ends_as_an_unbroken_run(toy_folder, tmp_path / "run", key)
    assert "resuming after epoch 3" in caplog.text


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
@pytest.mark.parametrize(("function", "calls", "epoch"), [("train_epoch", 3, 3), ("train_epoch", 4, 4), ("rank", 2, 4)])
def test_a_request_to_stop_saves_first(number, function, calls, epoch, toy_folder, tmp_path, caplog):
    caplog.set_level("INFO")
    interrupt(toy_folder, tmp_path / "run", "reale", number, function, calls, checkpoint_seconds=1000)
    assert_ends_as_an_unbroken_run(toy_folder, tmp_path / "run")
    assert f"resuming after epoch {epoch}" in caplog.text


def test_a_truncated_checkpoint_is_passed_over(toy_folder, tmp_path, caplog):
    [checkpoint] = interrupt(toy_folder, tmp_path / "run")
    checkpoint.write_bytes(checkpoint.read_bytes()[:-100])
    (tmp_path / "run/.partial-0123abcd.weights.safetensors").touch()
    assert_ends_as_an_unbroken_run(toy_folder, tmp_path / "run")
    assert "is damaged" in caplog.text


@pytest.mark.parametrize("change", [{"seed": 1}, {"settings": SETTINGS | {"lr": 0.1}}])
def test_another_run_s_checkpoint_is_not_resumed(change, toy_folder, tmp_path, caplog):
    caplog.set_level("INFO")
    interrupt(toy_folder, tmp_path)
    train(load_dataset(toy_folder), tmp_path, "reale", **{"settings": SETTINGS} | change)
    assert "resuming" not in caplog.text


def test_a_full_disk_is_reported_and_loses_nothing(toy_folder, tmp_path, monkeypatch, caplog):
    def no_space(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    [checkpoint] = interrupt(toy_folder, tmp_path / "run")
    before = checkpoint.read_bytes()
    with monkeypatch.context() as patch, pytest.raises(OSError, match=r"No space left.*run"):
        patch.setattr(os, "fsync", no_space)
        train(load_dataset(toy_folder), tmp_path / "run", "reale", SETTINGS, checkpoint_seconds=0)
    assert "could not save" in caplog.text and checkpoint.read_bytes() == before
    assert_ends_as_an_unbroken_run(toy_folder, tmp_path / "run")


def test_dropped_weights_are_trained_again_under_the_same_record(toy_folder, tmp_path):
    record = train(load_dataset(toy_folder), tmp_path, "reale", SETTINGS)
    before = result(tmp_path)
    Path(tmp_path, "weights.safetensors").unlink()
    train(load_dataset(toy_folder), tmp_path, "reale", SETTINGS)
    assert result(tmp_path) == before and Run.load(tmp_path).record == record


def test_ctrl_c_reaches_the_caller_as_a_keyboard_interrupt(toy_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "train_epoch", lambda *_: signal.raise_signal(signal.SIGINT) or 1.0)
    handler = signal.getsignal(signal.SIGINT)  # a shell's background job ignores the signal
    with pytest.raises(KeyboardInterrupt):
        reale.train(toy_folder, tmp_path, model="reale", **SETTINGS)
    assert list(tmp_path.glob("checkpoint-*")) and signal.getsignal(signal.SIGINT) is handler
