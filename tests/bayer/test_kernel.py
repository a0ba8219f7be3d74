import ctypes
import functools
import os
import platform
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import c_programs
import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from llvmlite import binding as llvm

import snugnet
from snugnet import SnugnetError, machine
from snugnet.bayer import kernel
from snugnet.bayer.architecture import Architecture
from snugnet.bayer.kernel import fixed_point, highlights, runtime
from snugnet.bayer.kernel.compiler import object_code
from snugnet.bayer.kernel.interface import VARIANTS, Arguments
from snugnet.bayer.kernel.plan import CACHE_LINE, Plan, convolutions
from snugnet.bayer.kernel.program import Program
from snugnet.bayer.kernel.targets import TARGETS, host_processor, host_target, supported
from snugnet.bayer.model import Model
from snugnet.bayer.patterns import OFFSETS, sample
from snugnet.bayer.scenes import scene
from snugnet.tasks.demosaic.network import EdgeNetwork
from snugnet.training.loop import seeded

PICTURE = np.tile(scene(5, 128)[:45], (1, 12, 1))[:, :1501]  # wider than any strip but a very small network's
EVERY_KIND_OF_LAYER = Architecture(stages=2, width=14, gates=10, depth=1)
FIRST_FRAME = "import numpy, snugnet; rgb = snugnet.demosaic(numpy.full((4, 4), 7, 'u1'), 'RGGB', model='fast');"
architectures = st.builds(
    Architecture, st.integers(1, 8), *[st.integers(2, 64).map(lambda pairs: 2 * pairs)] * 2, st.integers(0, 4)
)


@functools.cache
def untrained(architecture):
    """Its tail is made strong, so that a fault in any layer shows."""
    network = seeded(0, lambda: EdgeNetwork(architecture))
    with torch.no_grad():
        network.weights["tail"][:, 4:] *= 20
    return network.to_model()


def float_network(*arguments, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kernel, "is_available", lambda: False)
        return snugnet.demosaic(*arguments, **options).astype(float)


def python(program, *emulator, **environment):
    command = [*emulator, sys.executable, "-c", program]
    return subprocess.Popen(command, env=os.environ | environment, stdout=subprocess.PIPE, text=True)


def output(process):
    return process.communicate()[0].strip()


@pytest.mark.parametrize(
    "target",
    [*TARGETS.values(), replace(TARGETS["generic"], processor="aarch64")],
    ids=lambda target: f"{target.name} on {target.processor}",
)
def test_every_instruction_set_matches_the_float_network_and_the_others(target, tmp_path):
    model = untrained(EVERY_KIND_OF_LAYER)
    driver = c_programs.Driver(tmp_path, model, target)
    for variant, pattern in zip(VARIANTS, [*OFFSETS] * 2, strict=False):
        white = {"uint8": 255, "uint16": 16383, "float32": 1}[variant.dtype]
        mosaic = (sample(PICTURE, pattern) / 255 * white).astype(variant.dtype)
        options = {"linear": variant.linear, "black": white / 32, "white": white, "gains": (1.5, 1, 1.25)}
        rgb = driver(mosaic, pattern, threads=2, **options).astype(float)
        error = (rgb - float_network(mosaic, pattern, model=model, **options)) / white
        assert np.sqrt(np.mean(error**2)) < 0.002
        assert np.abs(error).max() < 0.04
        count = 1e-5 if variant.dtype == "float32" else 1
        assert np.abs(rgb - snugnet.demosaic(mosaic, pattern, model=model, **options)).max() <= count


@pytest.mark.parametrize("sizes", [(1, 4, 4, 0), (3, 4, 6, 2), (2, 34, 4, 0), (1, 6, 128, 0), (4, 4, 4, 3)], ids=str)
def test_networks_of_any_shape_match_the_float_network(sizes):
    model, mosaic = untrained(Architecture(*sizes)), sample(PICTURE, "BGGR").astype(np.float32) / 255
    options = {"model": model, "white": 1, "linear": False}
    error = snugnet.demosaic(mosaic, "BGGR", **options) - float_network(mosaic, "BGGR", **options)
    assert np.sqrt(np.mean(error**2)) < 0.002


@given(architectures)
@example(Architecture(1, 4, 128, 0))
@example(Architecture(1, 128, 4, 0))
@example(Architecture(8, 4, 4, 4))
@example(Architecture(1, 4, 128, 4))
def test_the_workspace_is_within_the_memory_that_a_search_was_told(architecture):
    plan = Plan(architecture)
    assert plan.workspace_bytes <= architecture.memory
    assert plan.workspace_bytes % CACHE_LINE == 0
    assert plan.strip_cells > plan.columns / 2


@given(st.integers(1, 3), st.integers(2, 64), st.integers(0, 1), st.floats(-4, 3), st.integers(0, 99))
def test_no_input_can_overflow_a_sum_and_the_terms_are_those_of_one_filter(stages, pairs, depth, log_scale, seed):
    architecture, rng = Architecture(stages, 2 * pairs, 2 * pairs, depth), np.random.default_rng(seed)
    weights = {layer.name: rng.standard_t(3, layer.weight_shape) * 10**log_scale for layer in architecture.layers}
    ranges = {layer.name: 10 ** rng.uniform(-2, 2, layer.channels) for layer in architecture.layers}
    table = fixed_point.quantise(Model(architecture, weights, ranges)).weights.astype(int)
    taps = np.array([[1, 0, 0, 0], [0, 1, -1, 0], [0, 0, 0, 1]])
    for convolution in convolutions(architecture):
        shape = 4, 4, convolution.pairs, convolution.outputs, 2
        terms = table[2 * convolution.first_weight :][: np.prod(shape)].reshape(shape)
        for axis in (terms, terms.swapaxes(0, 1)):
            np.testing.assert_array_equal(axis[1] + axis[2], axis[0] + axis[3])
        filters = np.einsum("ax,by,xypom->oabpm", taps, taps, terms, optimize=True)
        assert fixed_point.LIMIT * np.abs(filters).sum((1, 2, 3, 4)).max() < 2**31


def test_highlights_are_redone_before_they_saturate():
    assert highlights.HEADROOM * fixed_point.ONE < fixed_point.LIMIT


def test_the_cache_survives_races_and_damage_and_need_not_be_writable(tmp_path):
    heavy = ("snugnet.bayer.kernel.program", "onnxruntime", "torch", "scipy", "optuna")
    program = f"{FIRST_FRAME} import sys; print(rgb.sum(), *[name for name in {heavy} if name in sys.modules])"
    loaded, compiled = "336", f"336 {heavy[0]}"

    def run(*caches):
        return set(map(output, [python(program, SNUGNET_CACHE=str(cache)) for cache in caches]))

    assert run(tmp_path, tmp_path) <= {loaded, compiled}
    assert run(tmp_path) == {loaded}
    (cached,) = tmp_path.iterdir()
    cached.write_bytes(cached.read_bytes()[:-100])
    assert run(tmp_path, cached / "not a folder") == {compiled}


def test_it_loads_in_a_crowded_address_space(tmp_path):
    """Small holes lie gigabytes apart, so code and constants that were placed separately could not be linked."""
    crowd = (
        "import mmap, numpy, snugnet; snugnet.demosaic;"
        "sizes = [4096] * 400 + [3_300_000_000] + [4096] * 200;"
        "maps = [mmap.mmap(-1, size, mmap.MAP_PRIVATE, mmap.PROT_READ) for size in sizes];"
        "maps[200].close();"
    )
    assert output(python(f"{crowd} {FIRST_FRAME} print(rgb.sum())")) == "336"


def test_it_uses_only_what_the_processor_reports():
    """This one has the model number of a Zen 4, but no AVX-512."""
    if platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"):
        pytest.skip("needs qemu on x86-64")
    assert output(python(f"{FIRST_FRAME} print(rgb.sum())", SNUGNET_INSTRUCTIONS="avx2")) == "336"  # compiles quickly
    program = f"{FIRST_FRAME} print(rgb.sum(), snugnet.bayer.kernel.targets.host_target().name)"
    assert output(python(program, "qemu-x86_64", "-cpu", "EPYC-Milan,model=17", SNUGNET_INSTRUCTIONS="")) == "336 avx2"


def test_a_processor_without_avx_gets_code_without_it(tmp_path, monkeypatch):
    if host_processor() != "x86_64" or not shutil.which("objdump"):
        pytest.skip("needs objdump on x86-64")
    monkeypatch.setattr(llvm, "get_host_cpu_features", lambda: {"sse2": True, "avx2": False})
    [target] = supported.__wrapped__()
    program = Program(EVERY_KIND_OF_LAYER, target, VARIANTS[-1:])
    (tmp_path / "kernel.o").write_bytes(object_code(program.module, target, llvm.get_process_triple()))
    listing = subprocess.check_output(["objdump", "-d", "--no-show-raw-insn", tmp_path / "kernel.o"], text=True)
    mnemonics = set(re.findall(r":\t(\w+)", listing))
    assert "pmaddwd" in mnemonics
    assert not [name for name in mnemonics if name.startswith("v")]  # as every AVX instruction does


def test_instructions_that_the_processor_lacks_are_refused(monkeypatch):
    foreign = next(name for name, target in TARGETS.items() if target not in supported())
    for name, advice in ((foreign, "It has .*generic"), ("genric", "Did you mean 'generic'")):
        monkeypatch.setenv("SNUGNET_INSTRUCTIONS", name)
        with pytest.raises(SnugnetError, match=advice):
            snugnet.demosaic(np.zeros((4, 4), np.uint8), "RGGB")


def test_the_code_for_windows_is_elf_that_a_windows_caller_can_run(tmp_path, monkeypatch):
    if host_processor() != "x86_64" or sys.platform != "linux" or not shutil.which("cc"):
        pytest.skip("needs a C compiler on Linux on x86-64")
    model, mosaic = snugnet.load_model("fast"), sample(PICTURE).astype(np.float32)
    expected = snugnet.demosaic(mosaic, "RGGB", model=model, white=100)  # highlights have the largest stack frame
    program = Program(model.edge, host_target(), VARIANTS[-1:])
    (tmp_path / "kernel.o").write_bytes(object_code(program.module, host_target(), "x86_64-pc-windows-msvc"))
    name = VARIANTS[-1].name
    caller = f"__attribute__((ms_abi)) void {name}(void *, void *); void call(void *a, void *b) {{ {name}(a, b); }}"
    (tmp_path / "caller.c").write_text(caller)
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-Wl,-z,defs", "caller.c", "kernel.o", "-o", "k.so"], cwd=tmp_path, check=True
    )
    call = ctypes.CDLL(tmp_path / "k.so").call
    call.argtypes = ctypes.POINTER(Arguments), ctypes.c_void_p
    monkeypatch.setattr(runtime, "_load", lambda *_: (call, Plan(model.edge).workspace_bytes))
    np.testing.assert_array_equal(snugnet.demosaic(mosaic, "RGGB", model=model, white=100), expected)


def test_onnx_runtime_serves_on_windows_on_arm(monkeypatch):
    mosaic = sample(PICTURE[:, :64])
    expected = float_network(mosaic, "RGGB")
    monkeypatch.setattr(kernel, "Kernel", pytest.fail)
    monkeypatch.setattr(kernel, "host_processor", lambda: "aarch64")
    monkeypatch.setattr(sys, "platform", "win32")
    np.testing.assert_array_equal(snugnet.demosaic(mosaic, "RGGB"), expected)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 64),
        ({"cpu.max": "max 100000\n"}, 64),
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"jobs/cpu.max": "50000 100000\n", "jobs/ours/cpu.max": "800000 100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "400000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 4),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
    ],
)
def test_threads_keep_to_a_containers_quota(files, expected, tmp_path, monkeypatch):
    for name, text in (files | {"membership": "1:cpu:/\n0::/jobs/ours\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(machine, "CONTROL_GROUPS", tmp_path)
    monkeypatch.setattr(machine, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(machine, "_quotas", machine._quotas.__wrapped__)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 64)
    assert machine.cores() == expected
