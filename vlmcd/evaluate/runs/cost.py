"""Measures each method's time and memory alone, because the run itself shares work between methods."""

import itertools
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial

import psutil
import torch

from vlmcd.evaluate.datasets.dataset import by_picture
from vlmcd.evaluate.items import Item
from vlmcd.evaluate.runs.answerer import Answerer, Opened, open_pictures
from vlmcd.evaluate.runs.arms import Arm
from vlmcd.evaluate.runs.folder import Cost, RunFolder
from vlmcd.evaluate.tracking import Track
from vlmcd.models import devices
from vlmcd.models.helpers import detector

QUESTIONS = 2  # how many are timed, each about a different picture
SAMPLE_SECONDS = 0.005


def measure(work: Callable[[], object], on_gpu: bool) -> tuple[float, int]:
    """Runs `work`, and returns its seconds and peak bytes (allocated on the GPU, or else resident)."""
    devices.release()  # or the previous method's memory would count
    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
    process = psutil.Process()
    finished = threading.Event()
    resident = [process.memory_info().rss]

    def watch() -> None:
        while not finished.wait(SAMPLE_SECONDS):
            resident.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    start = time.perf_counter()
    try:
        work()
    finally:
        finished.set()
    return time.perf_counter() - start, torch.cuda.max_memory_allocated() if on_gpu else max(resident)


def arm_cost(answerer: Answerer, sample: Opened, arm: Arm) -> Cost:
    """The arm's mean time and peak memory over the sample. The caches are emptied before each question."""
    backend = answerer.backend
    seed = answerer.setup.seeds[0]
    if arm.about.detects:
        detector.load_detector(detector.detector_name())  # so that loading it is not timed
    else:
        detector.load_detector.cache_clear()  # so that its weights do not count as this method's memory
    results = []
    for item, picture in sample:
        backend.forget_views()
        detector.detections.cache_clear()
        work: Callable[[], object] = partial(answerer.ask, [(item, picture, arm, seed)])
        if answerer.setup.captions:
            work = partial(answerer.caption, [picture], [arm], seed)
        results.append(measure(work, backend.info.device.startswith("cuda")))
    seconds, peaks = zip(*results, strict=True)
    return Cost(seconds=sum(seconds) / len(seconds), peak_bytes=max(peaks))


def add_costs(
    folder: RunFolder, answerer: Answerer, arms: list[Arm], items: Sequence[Item], track: Track
) -> None:
    """Measures the methods that have no cost in the run's file yet, and saves it after each."""
    run = folder.run()
    methods = {arm.method: arm for arm in arms if arm.method not in run.costs}
    readable = (pair for batch in by_picture(items) for pair in open_pictures(batch[:1])[0])
    sample = list(itertools.islice(readable, QUESTIONS))
    if not methods or not sample:
        return
    arm_cost(answerer, sample[:1], arms[0])  # a warm-up, as a model's first call is slower than the rest
    for arm in track(list(methods.values()), "Time and memory"):
        cost = arm_cost(answerer, sample, arm.model_copy(update={"changes": {}, "stage": None}))
        run = run.model_copy(update={"costs": run.costs | {arm.method: cost}})
        folder.save(run)
