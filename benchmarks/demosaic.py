"""Demosaicing quality and speed, beside OpenCV, LibRaw and colour-demosaicing.

python benchmarks/demosaic.py [--part quality|speed|machine]...

Measured parts are kept in results/; delete a file there to measure it again. It also draws the
README's pictures.
"""

import argparse
import ctypes
import functools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import frames
import matplotlib.pyplot as plt
import numpy as np
import records
from demosaicers import DEMOSAICERS, MODELS
from llvmlite import binding, ir

import snugnet
from snugnet.bayer import metrics, protocols
from snugnet.bayer.crops import WorstCrops
from snugnet.bayer.kernel.code import I16, I32, Code, Variable
from snugnet.bayer.kernel.compiler import object_code
from snugnet.bayer.kernel.instructions import instructions_for
from snugnet.bayer.kernel.runtime import link
from snugnet.bayer.kernel.targets import host_target
from snugnet.bayer.patterns import sample
from snugnet.bayer.scenes import scene
from snugnet.raw.pictures import find_pictures, read_picture

PICTURES = Path(__file__).parents[1] / "docs" / "pictures"
SIZES = {"640x480": (480, 640), "1080p": (1080, 1920), "24 MP": (4000, 6000), "100 MP": (8736, 11448)}
TOO_SLOW = {"100 MP": ("DCB", "DHT", "Menon"), "24 MP": ("Menon",)}
PROTOCOLS = {
    "textbook": protocols.textbook,
    "sensor": protocols.sensor,
    "high ISO": functools.partial(protocols.sensor, electrons=protocols.HIGH_ISO),
}
TEST_SETS = ("kodak", "mcmaster")
LEVELS = {"black": frames.BLACK, "white": frames.WHITE, "gains": frames.GAINS}


def as_demosaicer(name):
    options = {"in_input_units": True} if "LibRaw" in name else {}
    return lambda mosaic, _, **levels: DEMOSAICERS[name](mosaic, 2, **levels, **options)()


@functools.cache
def recorded(folder, protocol):
    truths = [read_picture(path, 0) for path in find_pictures(records.DATA / folder)]
    return [(truth, PROTOCOLS[protocol](truth)) for truth in truths]


def quality(method):
    return {
        f"{protocol} {folder}": np.mean(
            [metrics.cpsnr(t, run(as_demosaicer(method))) for t, run in recorded(folder, protocol)]
        )
        for protocol in PROTOCOLS
        for folder in TEST_SETS
    }


def speed(size, threads):
    """Megapixels a second, of every method in turn on one frame."""
    mosaic = frames.frame(*SIZES[size])
    names = [name for name in DEMOSAICERS if not name.endswith(TOO_SLOW.get(size, ()))]
    for model in MODELS:
        snugnet.demosaic(mosaic[:8], "RGGB", model=model)
    calls = {name: DEMOSAICERS[name](mosaic, threads, **LEVELS) for name in names}
    seconds = frames.median_seconds(calls, rounds=int(np.clip(4e7 * threads / mosaic.size, 1, 9)))
    return {name: mosaic.size / 1e6 / seconds[name] if name in seconds else "" for name in DEMOSAICERS}


def peak_macs():
    """One core's int16 multiply-adds a second, in a loop that does nothing else."""
    target, module, count, rounds = host_target(), ir.Module(), 12, 5_000_000
    with Code(module, "peak", [I32], 0, public=True) as code:
        (words,), lanes = code.pointers, target.lanes
        sums = [Variable((words + index).load(lanes)) for index in range(count)]
        for turn in code.loop(0, rounds):
            operands = [(words + (turn & 1) * lanes + 2 * lanes * index).load(lanes).view(I16) for index in range(2)]
            for index, total in enumerate(sums):
                weight = (words + (turn & 1) + index // 2).load()
                total.value = instructions_for(target).dot(total.value, operands[index % 2], weight)
        for index, total in enumerate(sums):
            (words + index * lanes).store(total.value)
    peak = link(object_code(module, target, binding.get_process_triple()), "peak", ctypes.c_void_p)
    memory = np.ones((count + 1) * lanes, np.int32)
    run = functools.partial(peak, memory.ctypes.data + -memory.ctypes.data % (4 * lanes))
    return rounds * count * 2 * lanes / frames.median_seconds({"peak": run}, 9)["peak"]


def machine(model):
    """One core's share of its peak, its speed by type, memory beyond input and output, and start-up."""
    mosaic, loaded = frames.frame(1080, 1920), snugnet.load_model(model)
    inputs = {"uint8": (mosaic >> 6).astype(np.uint8), "uint16": mosaic, "float32": mosaic.astype(np.float32)}
    calls = {
        name: DEMOSAICERS[f"snugnet {model}"](array, 1, **(LEVELS if array.itemsize > 1 else {}))
        for name, array in inputs.items()
    }
    rates = {name: mosaic.size / 1e6 / seconds for name, seconds in frames.median_seconds(calls, 7).items()}
    multiplied = rates["uint16"] * 1e6 * loaded.params / 4 * 16 / 36  # Winograd's share

    def python(side, **environment):
        program = (
            f"import time, numpy, snugnet; frame = numpy.full(({side}, {side}), 600, 'u2');"
            f"rgb = snugnet.demosaic(frame, 'RGGB', model='{model}');"
            "returned = time.time();"
            "peak = next(int(line.split()[1]) for line in open('/proc/self/status') if 'VmHWM' in line);"
            "print(returned, (peak * 1024 - frame.nbytes - rgb.nbytes) / 1e6)"
        )
        began = time.time()
        printed = subprocess.check_output([sys.executable, "-c", program], env=os.environ | environment)
        returned, extra = map(float, printed.split())
        return returned - began, extra

    def with_empty_cache():
        with tempfile.TemporaryDirectory() as cache:
            return python(256, SNUGNET_CACHE=cache)[0]

    peak = peak_macs()
    return {
        **{f"{name} MP/s": rate for name, rate in rates.items()},
        "peak GMAC/s": peak / 1e9,
        "% of peak": 100 * multiplied / peak,
        "MB beyond input and output at 100 MP": python(10_000)[1],
        "s to a new process's first frame": np.median([python(256)[0] for _ in range(9)]),
        "the same, if it must compile": np.median([with_empty_cache() for _ in range(3)]),
    }


def draw(scores, speeds):
    PICTURES.mkdir(exist_ok=True)
    figure, axes = plt.subplots(figsize=(7.5, 4), layout="constrained")
    for name, row in scores.items():
        if speeds[name]:
            is_ours, point = (
                "snugnet" in name,
                (float(speeds[name]), np.mean([float(row[f"sensor {s}"]) for s in TEST_SETS])),
            )
            colour = "#2563eb" if is_ours else "#6b7280"
            axes.plot(*point, "o", color=colour, markersize=9 if is_ours else 6)
            offset = (0, -15) if name.endswith(("bilinear", "AHD")) else (0, 8)
            axes.annotate(name, point, offset, textcoords="offset points", ha="center", color=colour, fontsize=9)
    axes.set(xscale="log", xlabel="megapixels a second (24 MP, 2 threads)", ylabel="CPSNR on simulated sensor data, dB")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.margins(0.12)
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(PICTURES / "quality-and-speed.png", dpi=110)
    names, crops = ["LibRaw AHD", *(f"snugnet {model}" for model in MODELS)][::-1], WorstCrops(2)
    for truth in (scene(3 * 10**6 + seed) for seed in range(4)):  # chosen where the last, AHD, errs most
        crops.add(truth, [as_demosaicer(name)(sample(truth), "RGGB") for name in names])
    crops.sheet(["truth", *names]).save(PICTURES / "crops.png", optimize=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", action="append", choices=["quality", "speed", "machine"])
    parts = parser.parse_args().part
    cases = {
        quality: [{"method": name} for name in DEMOSAICERS],
        speed: [{"size": size, "threads": threads} for threads in (2, 1) for size in SIZES],
        machine: [{"model": model} for model in MODELS],
    }
    for part, its_cases in cases.items():
        if not parts or part.__name__ in parts:
            records.fill(f"demosaic_{part.__name__}", its_cases, part)
    scores = {row["method"]: row for row in records.read("demosaic_quality")}
    speeds, machines = records.read("demosaic_speed"), records.read("demosaic_machine")
    headline = next((row for row in speeds if (row["size"], row["threads"]) == ("24 MP", "2")), None)
    if headline and len(scores) == len(DEMOSAICERS):
        rows = []
        for name in DEMOSAICERS:
            cells = [" / ".join(f"{float(scores[name][f'{p} {s}']):.2f}" for s in TEST_SETS) for p in PROTOCOLS]
            ratio = f"{float(headline[name]) / float(headline['LibRaw AHD']):.3g}" if headline[name] else ""
            rows.append(
                [name, f"{snugnet.load_model(name.split()[1]).params:,}" if "snugnet" in name else "", *cells, ratio]
            )
        records.print_table(
            ["method", "parameters", *(f"{p} Kodak / McMaster" for p in PROTOCOLS), "speed, AHD = 1"], rows
        )
        draw(scores, headline)
    rates = [[name, *(row[name] and f"{float(row[name]):.1f}" for row in speeds)] for name in DEMOSAICERS]
    records.print_table(["MP/s (threads)", *(f"{row['size']} ({row['threads']})" for row in speeds)], rates)
    if machines:
        rows = [[key, *(f"{float(row[key]):.3g}" for row in machines)] for key in list(machines[0])[1:]]
        records.print_table(["", *(row["model"] for row in machines)], rows)


if __name__ == "__main__":
    main()
