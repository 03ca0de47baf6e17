"""A second device on a CPU, with a GPU's rule: its tensors never mix with the CPU's, or go to NumPy."""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

DEVICE = torch.device("cpu", 1)
MIXING = {"__getitem__", "__setitem__", "copy_", "_has_compatible_shallow_copy_type", "__set__"}
WAITING = {"item", "tolist", "__bool__", "__int__", "__float__", "cpu"}


def is_there(tensor):
    return getattr(tensor.untyped_storage(), "is_there", False)


def put_there(tensor):
    tensor.untyped_storage().is_there = True


def tensors_in(value):
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]


class SecondDevice(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.log = []  # the name of each operation on the device

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, func.__name__
        given = tensors_in((args, kwargs))
        there = any(map(is_there, given))
        if func == torch.Tensor.device.__get__ and there:
            return DEVICE
        if there and name not in ("__get__", "__len__", "dim", "size"):
            self.log.append(name)
        assert not (there and name in ("numpy", "__array__")), "a tensor on the device went to NumPy"
        devices = [
            torch.device(one)
            for one in (*args, kwargs.get("device"))
            if isinstance(one, torch.device) or (isinstance(one, str) and one.startswith("cpu"))
        ]
        if devices or name == "cpu":
            there = devices == [DEVICE]
        elif name in ("to", "type_as"):
            there = is_there(given[-1])
        elif name in MIXING:
            assert is_there(given[0]) or not there or name == "copy_", (
                f"{name} of a CPU tensor by the device's"
            )
            there = is_there(given[0])
        else:
            assert not there or all(is_there(one) or not one.dim() for one in given), f"{name} mixes devices"
        result = func(*args, **kwargs)
        if name in ("to", "cpu", "type_as") and there != is_there(given[0]):
            result = result.clone()
        for tensor in tensors_in(result) if there else ():
            put_there(tensor)
        return result
