"""Time and memory of each method alone. A run shares work between methods, so it cannot tell."""

import threading
import time
from collections.abc import Callable
from functools import partial

import psutil
import torch

from vlmcd.evaluate.runs.arms import Arm
from vlmcd.evaluate.runs.folder import Cost
from vlmcd.evaluate.runs.generation import Answerer, Opened
from vlmcd.models import devices
from vlmcd.models.helpers import detector

QUESTIONS = 2  # each on another picture
SAMPLE_SECONDS = 0.005


def measure(work: Callable[[], object], on_gpu: bool) -> tuple[float, int]:
    """Its seconds, and the peak of the GPU's tensors or else of the process's resident memory."""
    devices.release()  # or the previous method's memory would count
    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
    process, finished = psutil.Process(), threading.Event()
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


def probe(answerer: Answerer, sample: Opened, arm: Arm) -> Cost:
    """The mean time and the peak memory over the sample, each question on empty caches."""
    backend, seed = answerer.model.backend, answerer.setup.seeds[0]
    if arm.about.detects:
        detector.load_detector(detector.detector_name())  # its loading is not the method's time
    else:
        detector.load_detector.cache_clear()  # nor its weights another method's memory
    results = []
    for item, picture in sample:
        backend.forget_views()
        detector.detections.cache_clear()
        work: Callable[[], object] = partial(answerer.ask, [(item, picture)], [(arm, seed)])
        if answerer.setup.captions:
            work = partial(answerer.caption, [picture], [arm], seed)
        results.append(measure(work, backend.info.device.startswith("cuda")))
    seconds, peaks = zip(*results, strict=True)
    return Cost(seconds=sum(seconds) / len(seconds), peak_bytes=max(peaks))
