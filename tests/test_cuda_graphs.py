"""Capturing and freeing CUDA graphs, against a stand-in for the way that torch keeps cuBLAS workspaces."""

from contextlib import contextmanager, nullcontext
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import torch

from vlmcd.models.running import cuda_graphs


class Cuda:
    """The first matrix product on a stream allocates its workspace, and later ones reuse that.

    During a capture it comes from the graph's memory pool, which is freed only with the graph. Destroying
    any graph also drops the stream's workspace, as `CUDAGraph::reset` does.
    """

    def __init__(self):
        self.workspace = self.capturing = None

    def product(self):
        self.workspace = self.workspace or SimpleNamespace(pool=self.capturing, freed=False)
        if self.capturing:
            self.capturing.workspace = self.workspace
        return torch.zeros(1)

    def clear_workspaces(self):
        if self.workspace and not self.workspace.pool:
            self.workspace.freed = True
        self.workspace = None

    @contextmanager
    def capture(self, graph, **_):
        self.capturing = graph
        yield
        self.capturing = None

    def destroy(self, graph):
        self.clear_workspaces()
        graph.workspace.freed |= graph.workspace.pool is graph


@pytest.mark.parametrize("protected", [True, False])
@pytest.mark.parametrize("destroyed", range(3))
def test_freeing_one_graph_leaves_the_workspaces_of_the_others(monkeypatch, destroyed, protected):
    cuda = Cuda()
    monkeypatch.setattr(torch._C, "_cuda_clearCublasWorkspaces", cuda.clear_workspaces, raising=False)
    stand_ins = {"CUDAGraph": Mock, "graph": cuda.capture, "device": nullcontext, "stream": nullcontext}
    for name, stand_in in (stand_ins | {"current_stream": Mock()}).items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    monkeypatch.setattr(cuda_graphs, "side_stream", Mock())
    if not protected:  # to show that the stand-in has torch's fault
        monkeypatch.setattr(cuda_graphs, "private_cublas_workspace", nullcontext)

    graphs = [cuda_graphs.GraphedStep(cuda.product, [Mock()]).graph for _ in range(3)]
    cuda.destroy(graphs.pop(destroyed))
    assert [graph.workspace.freed for graph in graphs] == [not protected] * 2
