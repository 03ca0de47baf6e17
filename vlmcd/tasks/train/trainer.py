"""EOS debiasing: the model captions pictures, and its bridge learns to make each ending less likely."""

import copy
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

import torch
from accelerate import Accelerator
from accelerate.utils import gather_object
from safetensors.torch import save
from torch import Tensor

from vlmcd.adapters.format import (
    CHECKPOINT_FILE,
    INFO_FILE,
    WEIGHTS_FILE,
    Adapter,
    AdapterInfo,
    LogRow,
    Recipe,
)
from vlmcd.adapters.weights import difference
from vlmcd.errors import VlmcdError
from vlmcd.files import file_digest, write_atomically
from vlmcd.methods.views import derive_seed
from vlmcd.models.decoder.streams import Prompt
from vlmcd.models.running.backend import Backend
from vlmcd.models.running.guard import as_memory_allows
from vlmcd.outputs import claimed_folder
from vlmcd.settings import CAPTION_PRESETS, checked_text
from vlmcd.tasks.train import monitor
from vlmcd.tasks.train.explore import Rollout, explore, prefill, write
from vlmcd.tasks.train.photos import Photos, save_tensors

PHOTOS_TO_MEASURE_LENGTH = 16
FREE_TO_CHANGE = {"target_tokens", "max_steps", "save_every"}  # a resumed run may differ in these


@dataclass(frozen=True)
class TrainingResult:
    adapter: Adapter
    message: str
    degraded: bool
    unreadable: tuple[str, ...]


def end_loss(logits: Tensor, end_tokens: Sequence[int]) -> Tensor:
    """The paper's equation 2: log p(EOS) where the caption ended. logits is [caption tokens, vocabulary]."""
    return logits[-1].log_softmax(-1)[list(end_tokens)].logsumexp(-1)


class Trainer:
    """One training run. It saves a checkpoint in `out` after every step, and resumes from it."""

    def __init__(self, backend: Backend, folder: Path, out: Path, recipe: Recipe) -> None:
        self.backend = backend
        self.family = backend.family
        self.out = out
        self.recipe = recipe
        self.text = checked_text(recipe.prompt, "prompt") if recipe.prompt else self.family.caption_prompt
        self.photos = Photos(backend, folder, recipe, out / "work" / "features")
        # Accelerate fixes the device once per process, so it is not taken from this model.
        self.accelerator = Accelerator(cpu=not torch.cuda.is_available())
        # A float32 copy trains, so the model that others are using never changes.
        self.bridge = copy.deepcopy(self.family.bridge).float().requires_grad_(True)
        self.optimizer = torch.optim.Adam(self.bridge.parameters(), recipe.learning_rate)
        self.history: list[LogRow] = []
        self.used: list[int] = []
        self.unreadable: dict[int, str] = {}
        self.checkpoint = out / CHECKPOINT_FILE
        self.identity = {
            "recipe": recipe.model_dump(exclude=FREE_TO_CHANGE),
            "model": backend.signature,
            "set of pictures": self.photos.names,
        }

    def prompt(self, index: int) -> Prompt:
        features = self.photos.features(index)
        tokens = self.family.image_tokens(features, self.text, self.bridge)
        return self.family.prompt(tokens, features.layout, self.text)

    def learn_from(self, indices: Sequence[int], seeds: Sequence[int]) -> list[tuple[int, Rollout | str]]:
        """Captions these pictures and accumulates the gradients.

        Returns each picture's index with its caption, or with the reason why it cannot be read.
        """
        prompts = {}
        results: list[tuple[int, Rollout | str]] = []
        self.photos.encode(indices)
        for index, seed in zip(indices, seeds, strict=True):
            try:
                with torch.no_grad():
                    prompts[index, seed] = self.prompt(index)
            except VlmcdError as error:
                results.append((index, str(error)))
        rollouts = explore(self.backend, list(prompts.values()), self.recipe, [seed for _, seed in prompts])
        written = [(index, rollout) for (index, _), rollout in zip(prompts, rollouts, strict=True)]
        # A caption that reached the token limit has no end token to learn from.
        ended = [pair for pair in written if pair[1].tokens[-1] in self.family.end_tokens]
        for gradients in as_memory_allows(self.gradients, ended, self.backend.pictures_per_batch):
            for weight, gradient in zip(self.bridge.parameters(), gradients, strict=True):
                weight.grad = gradient if weight.grad is None else weight.grad + gradient
        return [*results, *written]

    def gradients(self, captions: Sequence[tuple[int, Rollout]]) -> Sequence[Tensor]:
        """The gradient of the captions' summed loss, for each weight of the bridge."""
        decoder = self.family.decoder
        with self.backend.running(), torch.enable_grad():
            prompts = [replace(self.prompt(index), opening=tuple(one.tokens[:-1])) for index, one in captions]
            logits = [decoder.logits(states[-1:]) for states in decoder.answer_states(prompts)]
            loss = torch.stack([end_loss(row, self.family.end_tokens) for row in logits]).sum()
            return torch.autograd.grad(loss, list(self.bridge.parameters()), materialize_grads=True)

    def step(self) -> None:
        """One optimizer step. Each process captions its share of the batch, and the gradients are summed."""
        recipe = self.recipe
        done = len(self.history)
        count = recipe.batch_size * recipe.accumulation
        drawn = self.photos.drawn(done * count, count)
        mine = range(self.accelerator.process_index, count, self.accelerator.num_processes)
        results = []
        for start in range(0, len(mine), recipe.batch_size):
            places = mine[start : start + recipe.batch_size]
            seeds = [derive_seed(recipe.seed, done, place) for place in places]
            results += self.learn_from([drawn[place] for place in places], seeds)
        results = gather_object(results)
        self.unreadable |= {index: result for index, result in results if isinstance(result, str)}
        self.used = sorted({*self.used, *drawn} - self.unreadable.keys())
        rollouts = [result for _, result in results if isinstance(result, Rollout)]
        if not rollouts:
            raise VlmcdError(f"Not one picture of a whole batch could be used. {results[0][1]}")
        for weight in self.bridge.parameters():
            gradient = torch.zeros_like(weight) if weight.grad is None else weight.grad
            weight.grad = self.accelerator.reduce(gradient, "sum") / len(rollouts)
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.history.append(monitor.log_row(done + 1, rollouts, self.family.end_tokens))

    @torch.no_grad()
    def usual_tokens(self) -> int:
        """The median length of greedy captions, which users get. The sampled ones differ in length."""
        streams = prefill(self.backend, [self.prompt(i) for i in self.used[:PHOTOS_TO_MEASURE_LENGTH]])
        captions = write(self.backend, streams, CAPTION_PRESETS["default"], [0] * len(streams))
        return round(median(len(caption.tokens) - 1 for caption in captions))

    def stage(self, step: int) -> Path:
        return self.out / f"step-{step:04d}"

    def save_stage(self) -> None:
        info = AdapterInfo(
            base_model=self.backend.info.id,
            revision=self.backend.info.revision,
            signature=self.backend.signature,
            prompt=self.text,
            recipe=self.recipe,
            step=len(self.history),
            usual_tokens=self.usual_tokens(),
            photos=tuple(self.photos.names[index] for index in self.used),
            history=tuple(self.history),
        )
        weights = save(difference(self.bridge, self.family.bridge, self.recipe.rank))
        write_atomically(self.stage(info.step) / WEIGHTS_FILE, weights)
        write_atomically(self.stage(info.step) / INFO_FILE, info.model_dump_json().encode())

    def save_checkpoint(self) -> None:
        state = {
            "identity": self.identity,
            "bridge": self.bridge.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "history": [row.model_dump() for row in self.history],
            "used": self.used,
            "contents": self.contents(),
            "unreadable": self.unreadable,
        }
        save_tensors(self.checkpoint, state)

    def contents(self) -> dict[str, str]:
        """Digests of the model and the pictures used so far, to notice a changed file on resuming."""
        pictures = {f"picture {self.photos.names[index]}": self.photos.digest(index) for index in self.used}
        return {"model": self.backend.digest(), **pictures}

    def resume(self) -> None:
        """Loads the checkpoint, if there is one. Refuses one from another recipe, model or pictures."""
        if not self.checkpoint.exists():
            return
        try:
            state = torch.load(self.checkpoint, map_location="cpu", weights_only=True)
            # Settings that are newer than the checkpoint take their defaults, which is how it was trained.
            recipe = Recipe(**state["identity"]["recipe"])
            state["identity"]["recipe"] = recipe.model_dump(exclude=FREE_TO_CHANGE)
            other = [name for name, value in self.identity.items() if state["identity"][name] != value]
            if not other:
                self.bridge.load_state_dict(state["bridge"])
                self.optimizer.load_state_dict(state["optimizer"])
                self.history = [LogRow(**row) for row in state["history"]]
                self.used, self.unreadable = state["used"], state["unreadable"]
        except Exception as error:  # torch raises almost any type on damaged bytes
            raise VlmcdError(
                f"{self.checkpoint} is damaged, or is not from `vlmcd debias`: choose another folder."
            ) from error
        now = self.contents()
        if other := other or [name for name, was in state.get("contents", {}).items() if now[name] != was]:
            raise VlmcdError(f"{self.out} holds a run with another {other[0]}: choose another folder.")
        own = self.out / WEIGHTS_FILE
        stages = self.out.glob(f"step-*/{WEIGHTS_FILE}")
        if own.exists() and file_digest(own) not in map(file_digest, stages):
            raise VlmcdError(f"{own} is from none of this run's stages: move it away to go on.")

    def finished(self) -> bool:
        return monitor.reached_target(self.history, self.recipe) or len(self.history) >= self.recipe.max_steps

    def conclude(self) -> TrainingResult:
        """Copies the last stage from before any degradation to the top of the folder, as the result."""
        steps = len(self.history)
        fault = monitor.degradation(self.history)
        last_good = steps - monitor.WINDOW if fault else steps
        good = [step for step in range(1, last_good + 1) if (self.stage(step) / INFO_FILE).exists()]
        if not good:
            raise VlmcdError(
                f"Stopped at step {steps} with no good stage, as {fault}: lower the learning rate."
            )
        if self.accelerator.is_main_process:
            for name in (WEIGHTS_FILE, INFO_FILE):
                write_atomically(self.out / name, (self.stage(good[-1]) / name).read_bytes())
            self.photos.remove_features()
        self.accelerator.wait_for_everyone()
        length = f"{monitor.recent(self.history, 'tokens'):.0f} tokens"
        if fault:
            message = f"Stopped at step {steps}, as {fault}; the adapter is that of step {good[-1]}."
        elif monitor.reached_target(self.history, self.recipe):
            message = f"Captions reached {length} at step {steps}."
        else:
            message = f"Stopped at the limit of {steps} steps, with captions of {length}."
        return TrainingResult(Adapter.open(self.out), message, bool(fault), tuple(self.unreadable.values()))

    def run(self, on_step: Callable[[LogRow], None] | None = None) -> TrainingResult:
        with claimed_folder(self.out, CHECKPOINT_FILE) if self.accelerator.is_main_process else nullcontext():
            return self.train(on_step)

    def train(self, on_step: Callable[[LogRow], None] | None) -> TrainingResult:
        self.resume()
        self.accelerator.wait_for_everyone()
        main = self.accelerator.is_main_process
        if main:
            self.save_checkpoint()  # claims the folder before any features or stages are kept in it
        while not (self.finished() or monitor.degradation(self.history)):
            self.step()
            if main:
                if len(self.history) % self.recipe.save_every == 0:
                    self.save_stage()
                self.save_checkpoint()
                if on_step:
                    on_step(self.history[-1])
        is_saved = (self.stage(len(self.history)) / INFO_FILE).exists()
        if main and not (is_saved or monitor.degradation(self.history)):
            self.save_stage()
        self.accelerator.wait_for_everyone()
        return self.conclude()
