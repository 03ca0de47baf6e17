"""Finding, downloading and loading a model, and every way in which that fails."""

import errno
import json
import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import huggingface_hub
import pytest
import torch
import transformers
from safetensors.torch import load_file, save, save_file

import vlmcd
from tests.hub import COMMIT, REPO, running
from vlmcd import VlmcdError
from vlmcd.models import devices
from vlmcd.models.families.llava import Llava
from vlmcd.models.loading import planning
from vlmcd.models.loading.catalogue import CATALOGUE
from vlmcd.models.loading.pretrained import load_auxiliary
from vlmcd.models.memory import GB, fitting
from vlmcd.progress import Stopped, listening
from vlmcd.serving.config import ServerConfig
from vlmcd.serving.manager import ModelManager

LLAVA = next(entry for entry in CATALOGUE if entry.id == "llava-hf/llava-1.5-7b-hf")


@pytest.fixture
def hub(tiny_folder, tmp_path, monkeypatch):
    with running(tiny_folder) as hub:
        constants, template = huggingface_hub.constants, "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", hub.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", hub.url + template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        yield hub


@pytest.fixture
def folder(tiny_folder, tmp_path):
    return shutil.copytree(tiny_folder, tmp_path / "copy")


def change_config(folder, **values):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | values))


def refusal(name, precision="full"):
    with pytest.raises(VlmcdError) as caught:
        vlmcd.load(name, precision)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def test_a_stop_while_the_weights_are_read_is_not_taken_for_damage(tiny_folder):
    def stop(message, share):
        if message.startswith("Loading") and share is not None:
            raise Stopped

    manager = ModelManager(ServerConfig())
    with pytest.raises(Stopped), listening(stop):
        manager.get(str(tiny_folder), "full")
    assert manager.status().loaded == ()


def test_a_download_shows_progress_and_takes_only_what_is_needed(hub, capfd):
    needed = set(hub.files)
    hub.files |= dict.fromkeys(["onnx/model.onnx", "onnx/config.json", "pytorch_model.bin", "code.py"], b"0")
    seen = []
    with listening(lambda *update: seen.append(update)):
        model = ModelManager(ServerConfig()).get(REPO, "full")
    assert (model.info.id, model.info.revision) == (REPO, COMMIT)
    assert sorted(hub.sent) == sorted(needed)
    shares = [share for message, share in seen if message.startswith("Downloading")]
    assert shares == sorted(shares) and (shares[0], shares[-1]) == (0, 1)
    assert seen[-1][0] == f"Loading {REPO}" and seen[-1][1] > 0.9
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", [REPO, f"{REPO}@refs/pr/1", f"{REPO}@{COMMIT}"])
def test_a_cached_model_loads_without_the_network(hub, name):
    vlmcd.load(name, "full")
    hub.requests.clear()
    assert vlmcd.load(name, "full").info.revision == COMMIT
    assert not hub.requests


def test_quantising_fetches_no_kernel(tiny_folder):
    pytest.importorskip("kernels")
    script = (
        "import sys, kernels, vlmcd; kernels.get_kernel = lambda *args, **_: print('fetched', args);"
        "vlmcd.load(sys.argv[1], '4bit'); assert sys.modules['kernels'] is kernels"
    )
    result = subprocess.run([sys.executable, "-c", script, tiny_folder], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "")


def test_no_network_and_no_cache(hub):
    hub.shutdown()
    hub.server_close()
    assert "the Hub cannot be reached" in refusal(REPO)


def test_a_cut_download_keeps_the_loaded_model_and_then_completes(hub, tiny_folder, monkeypatch):
    monkeypatch.setattr("huggingface_hub.file_download.time", SimpleNamespace(sleep=lambda _: None))
    manager = ModelManager(ServerConfig(precision="full", memory_budget=1))  # room for one
    manager.get(str(tiny_folder))
    hub.cut = True
    with pytest.raises(VlmcdError, match="broke off"):
        manager.get(REPO)
    assert [one.name for one in manager.status().loaded] == [str(tiny_folder)]
    hub.cut, hub.sent = False, []
    manager.get(REPO)
    assert hub.sent == ["model.safetensors"]


def test_a_download_can_be_stopped(hub):
    def stop(message, share):
        if message.startswith("Downloading") and share > 0.5:
            raise VlmcdError("Stopped.")

    with pytest.raises(VlmcdError, match="Stopped"), listening(stop):
        ModelManager(ServerConfig()).get(REPO, "full")
    assert vlmcd.load(REPO, "full").info.id == REPO


def test_a_full_disk_is_seen_before_the_download(hub, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10_000))
    assert "no room" in refusal(REPO)
    assert hub.sent == ["config.json"]


def test_a_disk_that_fills_during_the_download(hub, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("huggingface_hub.file_download.http_get", full)
        assert "no room" in refusal(REPO)
    assert vlmcd.load(REPO, "full").info.id == REPO


def test_a_gated_model(hub):
    hub.gated = True
    assert "accept its licence" in refusal(REPO)


@pytest.mark.parametrize("name", ["owner/tyni", "./no/such/folder", "tiny", "", "a b/c", "x" * 5000, "a/\0"])
def test_a_misspelt_name(hub, name):
    assert "There is no folder" in refusal(name)


def test_pickled_weights_are_never_fetched_or_read(hub, folder):
    hub.files["pytorch_model.bin"] = hub.files.pop("model.safetensors")
    assert "safetensors" in refusal(REPO)
    assert hub.sent == ["config.json"]
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    assert "safetensors" in refusal(folder)


def test_a_models_own_code_never_runs(folder):
    (folder / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    change_config(folder, auto_map=dict.fromkeys(["AutoConfig", "AutoModelForImageTextToText"], "own.Model"))
    assert vlmcd.load(folder, "full").info.family == "SmolVLM"
    change_config(folder, model_type="qwen")
    assert "not of a family" in refusal(folder)
    assert not (folder / "ran").exists()


@pytest.mark.parametrize("file", ["config.json", "model.safetensors", "tokenizer.json"])
def test_a_damaged_file(folder, file):
    (folder / file).write_bytes((folder / file).read_bytes()[:200])
    message = refusal(folder)
    assert "damaged" in message and "save or copy" in message and str(folder) not in message


def test_a_damaged_download_says_how_to_fetch_it_again(hub):
    hub.files["model.safetensors"] = hub.files["model.safetensors"][:200]
    assert f"hf cache rm model/{REPO}" in refusal(REPO)


def test_another_fault_gives_its_cause_and_logs_the_traceback(folder, monkeypatch, caplog):
    def fail(*_, **__):
        raise ImportError(f"{folder} needs\nthe package timm.")

    monkeypatch.setattr(transformers.AutoProcessor, "from_pretrained", fail)
    assert refusal(folder) == "copy did not load (ImportError: copy needs the package timm)."
    assert "in fail" in caplog.text


def test_weights_are_read_on_one_thread_and_with_no_kernel(tiny_folder, monkeypatch):
    monkeypatch.delenv("HF_DEACTIVATE_ASYNC_LOAD", raising=False)
    monkeypatch.setattr("transformers.core_model_loading.ThreadPoolExecutor", None)
    monkeypatch.setattr("transformers.modeling_utils.kernelize", None)
    assert not vlmcd.load(tiny_folder, "full").backend.family.model.use_kernels
    assert "HF_DEACTIVATE_ASYNC_LOAD" not in os.environ


def test_an_auxiliary_model_in_the_cache_loads_with_no_request(hub):
    def choose(config):
        return transformers.AutoModelForImageTextToText, {}

    load_auxiliary(REPO, choose)
    hub.requests.clear()
    model, _ = load_auxiliary(REPO, choose)
    assert not hub.requests and not model.use_kernels and model.device.type == "cpu"


def test_a_device_can_be_chosen_and_the_servers_variables_do_not_matter(tiny_folder, monkeypatch):
    monkeypatch.setenv("VLMCD_PORT", "tcp://10.0.0.1:80")  # as Kubernetes sets it
    model = vlmcd.load(tiny_folder, "full", device=torch.device("cpu"))
    assert model.info.device == model.backend.family.model.device.type == "cpu"
    with pytest.raises(VlmcdError, match="no device 'cuda:99': choose from cpu"):
        vlmcd.load(tiny_folder, device="cuda:99")
    monkeypatch.setenv("VLMCD_MEMORY_BUDGET", "lots")
    assert "VLMCD_MEMORY_BUDGET should be" in refusal(tiny_folder)


def test_without_bitsandbytes_only_8_and_4_bits_are_lost(tiny_folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "bitsandbytes", None)
    assert "needs bitsandbytes" in refusal(tiny_folder, "4bit")
    assert vlmcd.load(tiny_folder).info.arithmetic == "float32"
    assert fitting(LLAVA.size, "auto", "cuda", 15 * GB) is None


def test_float16_is_only_for_models_published_in_it():
    chosen = [devices.half(published, "cuda") for published in (torch.float16, torch.bfloat16, torch.float32)]
    assert chosen == [torch.float16, torch.bfloat16, torch.bfloat16]


def test_missing_weights_are_not_made_up(folder):
    weights = load_file(folder / "model.safetensors")
    save_file(
        {name: w for name, w in weights.items() if "connector" not in name}, folder / "model.safetensors"
    )
    assert "lacks some of its weights" in refusal(folder)


def test_other_refusals(folder, tmp_path):
    assert "choose from auto, fast, full, half, 8bit, 4bit" in refusal(folder, "16bit")
    assert "has no config.json" in refusal(tmp_path)
    change_config(folder, quantization_config={"quant_method": "awq"})
    assert "already quantised" in refusal(folder)


@pytest.mark.parametrize("error", [MemoryError(), torch.OutOfMemoryError("CUDA out of memory.")])
def test_out_of_memory_while_loading(folder, monkeypatch, error):
    def fail(*_, **__):
        raise error

    with monkeypatch.context() as patch:
        patch.setattr(transformers.AutoModelForImageTextToText, "from_pretrained", fail)
        assert "The memory ran out while loading" in refusal(folder)
    assert vlmcd.load(folder, "full").info.id == "copy"


def test_a_model_too_large_is_refused_before_its_download_with_what_would_fit(hub, monkeypatch):
    monkeypatch.setattr(devices, "kind", lambda device=None: "cuda")
    hub.files["config.json"] = transformers.LlavaConfig().to_json_string().encode()
    with pytest.raises(VlmcdError, match=r"needs 20\.\d GB at precision half.*use precision 8bit"):
        planning.plan(REPO, "half", 16 * GB)
    with pytest.raises(VlmcdError, match=r"at the least.*fits is Qwen/Qwen3\.5-0\.8B"):
        planning.plan(REPO, "auto", 3 * GB)
    assert hub.sent == ["config.json"]


def test_auto_takes_the_best_precision_that_fits():
    chosen = [fitting(LLAVA.size, "auto", "cuda", budget * GB).precision for budget in (80, 22, 15, 11)]
    assert chosen == ["half", "half", "8bit", "4bit"]
    assert fitting(LLAVA.size, "auto", "cuda", 0.9 * 23.6 * GB).precision == "half"  # an L4
    assert fitting(LLAVA.size, "auto", "cpu", 80 * GB).precision == "full"
    assert fitting(CATALOGUE[0].size, "auto", "cuda", 8 * GB).precision == "full"


def test_the_catalogue_agrees_with_a_measured_llava():
    size, _ = planning.measure(Llava, transformers.LlavaConfig())
    assert vars(size) == pytest.approx(vars(LLAVA.size), rel=1e-3)


@pytest.mark.parametrize("precision", ["full", "half", "8bit", "4bit"])
def test_the_estimate_of_the_weights_is_what_they_take(tiny_folder, precision):
    taken = vlmcd.load(tiny_folder, precision).backend.family.model.get_memory_footprint()
    assert planning.plan(str(tiny_folder), precision, GB).estimate.weights == pytest.approx(taken, rel=0.02)


def test_several_gpus_share_only_a_model_that_needs_them(monkeypatch):
    monkeypatch.delenv("LOCAL_RANK", raising=False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda gpu: ((10 + gpu) * GB, 16 * GB))
    assert devices.placement(9 * GB, "cuda") == {"device_map": "cuda:1"}
    assert devices.placement(18 * GB, "cuda:0") == {"device_map": "cuda:0"}
    assert devices.placement(18 * GB, "cuda") == {
        "device_map": "balanced",
        "max_memory": {0: 10 * GB, 1: 11 * GB},
    }


def test_under_accelerate_launch_a_process_budgets_only_its_own_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(
        torch.cuda, "get_device_properties", lambda gpu: SimpleNamespace(total_memory=15 * GB)
    )
    monkeypatch.setenv("LOCAL_RANK", "1")
    budget = devices.budget(None, "cuda")
    assert budget == 0.9 * 15 * GB and fitting(LLAVA.size, "auto", "cuda", budget).precision == "4bit"
    assert devices.placement(budget, "cuda") == {"device_map": "cuda:1"}
    monkeypatch.setenv("LOCAL_RANK", "-1")  # what some launchers set for a single process
    assert devices.budget(None, "cuda") == 2 * budget


def test_a_kernel_that_the_config_names_is_not_used(folder):
    config, kernel = json.loads((folder / "config.json").read_text()), {"attn_implementation": "owner/kernel"}
    change_config(folder, **kernel, text_config=config["text_config"] | kernel)
    assert vlmcd.load(folder, "full").backend.family.model.config.text_config._attn_implementation == "sdpa"


def test_saving_over_a_loaded_models_file_changes_neither_it_nor_its_digest(folder, tiny_folder):
    early, late = (vlmcd.load(folder, "full", device="cpu").backend for _ in range(2))
    file, old_digest = folder / "model.safetensors", early.digest()
    before, times = [weight.clone() for weight in early.family.model.parameters()], file.stat()
    doubled = save({name: 2 * w for name, w in load_file(tiny_folder / file.name).items()}, {"format": "pt"})
    with file.open("r+b") as same_file:  # as `cp -p` does it
        same_file.write(doubled)
    os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert all(map(torch.equal, early.family.model.parameters(), before)) and early.digest() == old_digest
    assert vlmcd.load(folder, "full").backend.digest() not in (old_digest, late.digest())


def test_a_relative_that_we_cannot_run_is_refused_by_name_with_the_reason(folder):
    change_config(folder, model_type="qwen3_5_moe")
    assert "is Qwen3.5 with a mixture of experts, which vlmcd cannot run because its" in refusal(folder)
    transformers.Gemma4Config(
        text_config={"use_bidirectional_attention": "vision"}, vision_config={}
    ).save_pretrained(folder)
    assert "only E2B and E4B" in refusal(folder)
