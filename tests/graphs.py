"""A CUDA graph's rules, on a CPU: operations are recorded once, and a replay runs no other Python."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from vlmcd.models.running import cuda_graphs

# Each waits for the device or uploads a value, which a capture forbids.
FORBIDDEN = {"_local_scalar_dense", "nonzero", "masked_select", "equal", "is_nonzero", "item", "lift_fresh"}
on_cuda = cuda_graphs.record


class Recording(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func.overloadpacket.__name__ in FORBIDDEN:
            raise RuntimeError(f"{func} is not permitted when a stream is capturing")
        result = func(*args, **(kwargs or {}))
        self.calls.append((func, args, kwargs or {}, result))
        return result


def record(step, buffers):
    if buffers[0].is_cuda:
        return on_cuda(step, buffers)
    step()
    with Recording() as recording:
        output = step()

    def replay():
        new = {}

        def current(old):
            return new.get(id(old), old)

        for func, args, kwargs, result in recording.calls:
            args, kwargs = tree_map_only(torch.Tensor, current, (args, kwargs))
            new.update(zip(map(id, tree_leaves(result)), tree_leaves(func(*args, **kwargs)), strict=True))
        return new[id(output)]

    return cuda_graphs.EagerStep(replay)
