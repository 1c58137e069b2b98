"""The one training loop. It is data-parallel whenever torch.distributed has been started."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from torch import distributed, nn

from embodied_core.model.batches import Source, Step, plan_epoch, steps_per_epoch
from embodied_core.model.settings import Schedule

_RATE_TIMES_WIDTH = 0.04  # about 5e-5 for BERT-base; a narrower encoder needs larger steps


def mixed_precision(device: torch.device, precision: str = "auto") -> torch.autocast:
    """bf16 only where the hardware computes in it: emulating it is slower than fp32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = any(torch.cpu.get_capabilities().get(flag) for flag in ("avx512_bf16", "amx_bf16"))
    return torch.autocast(device.type, torch.bfloat16, enabled=native and precision == "auto")


class Loop:
    """AdamW with a linear schedule. `learner(rows)` gives one loss for each row."""

    def __init__(self, learner: nn.Module, sources: Sequence[Source], schedule: Schedule) -> None:
        self.learner, self.sources, self.schedule = learner, sources, schedule
        self.device = next(learner.parameters()).device
        self.rank, self.workers = 0, 1
        if distributed.is_available() and distributed.is_initialized():
            self.rank, self.workers = distributed.get_rank(), distributed.get_world_size()
        self._parallel = learner
        if self.workers > 1:
            self._parallel = nn.parallel.DistributedDataParallel(learner, find_unused_parameters=True)
        self._trained = [parameter for parameter in learner.parameters() if parameter.requires_grad]
        self._optimizer = torch.optim.AdamW(
            [
                {"params": [p for p in self._trained if p.ndim > 1], "weight_decay": schedule.weight_decay},
                {"params": [p for p in self._trained if p.ndim <= 1], "weight_decay": 0.0},
            ],
            fused=True,
        )
        widths = (part.embedding_dim for part in learner.modules() if isinstance(part, nn.Embedding))
        self._peak_rate = schedule.learning_rate or _RATE_TIMES_WIDTH / next(widths)
        self.epoch_steps = steps_per_epoch(sources, schedule)
        self.total_steps = self.epoch_steps * schedule.epochs
        self.losses: list[float] = []  # one for each step taken
        self.history: list[dict[str, float]] = []  # the caller's notes, kept in checkpoints

    @property
    def step(self) -> int:
        return len(self.losses)

    @property
    def epoch_ended(self) -> bool:
        return self.step % self.epoch_steps == 0

    def run(self) -> Iterator[int]:
        """Trains from wherever the loop stands, and yields after every step."""
        while self.step < self.total_steps:
            epoch, done = divmod(self.step, self.epoch_steps)
            for step in plan_epoch(self.sources, self.schedule, epoch)[done:]:
                self.losses.append(self._take(step))
                yield self.step

    def _take(self, step: Step) -> float:
        torch.manual_seed(
            hash((self.schedule.seed, self.step, self.rank))
        )  # a resumed run repeats its dropout
        # A worker with no rows still joins the all-reduce, or the others would wait for ever.
        rows, weights = zip(*(step[self.rank :: self.workers] or [(step[0][0], 0.0)]), strict=True)
        self.learner.train()
        with mixed_precision(self.device, self.schedule.precision):
            losses = self._parallel(list(rows))
        loss = losses.float() @ torch.tensor(weights, device=self.device)
        (loss * self.workers).backward()  # the workers' gradients are averaged; the loss is their sum
        nn.utils.clip_grad_norm_(self._trained, self.schedule.clip)
        for group in self._optimizer.param_groups:
            group["lr"] = self._learning_rate()
        self._optimizer.step()
        self._optimizer.zero_grad()
        loss = loss.detach()
        if self.workers > 1:
            distributed.all_reduce(loss)
        return float(loss)

    def _learning_rate(self) -> float:
        warmup = int(self.schedule.warmup * self.total_steps)
        if self.step < warmup:
            return self._peak_rate * (self.step + 1) / warmup
        return self._peak_rate * (self.total_steps - self.step) / (self.total_steps - warmup)

    def save(self, folder: Path) -> None:
        state = {"learner": self.learner.state_dict(), "optimizer": self._optimizer.state_dict()}
        torch.save({**state, "losses": self.losses, "history": self.history}, folder / "state.pt")

    def restore(self, folder: Path) -> None:
        state = torch.load(folder / "state.pt", map_location=self.device, weights_only=True)
        self.learner.load_state_dict(state["learner"])
        self._optimizer.load_state_dict(state["optimizer"])
        self.losses, self.history = state["losses"], state["history"]
