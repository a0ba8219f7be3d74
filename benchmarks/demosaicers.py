"""snugnet and its peers behind one signature: prepare(mosaic, threads, **levels) gives the call to time."""

import functools
import io
import warnings

import cv2
import frames
import numpy as np
import rawpy
from threadpoolctl import threadpool_limits

import snugnet

with warnings.catch_warnings(action="ignore"):
    from colour_demosaicing import demosaicing_CFA_Bayer_Menon2007


def ours(model, mosaic, threads, **levels):
    return functools.partial(snugnet.demosaic, mosaic, "RGGB", model=model, threads=threads, **levels)


def opencv(code, mosaic, threads, **_):
    def call():
        cv2.setNumThreads(threads)
        return cv2.cvtColor(mosaic, code)

    return call


def menon(mosaic, threads, black=0, white=None, gains=(1, 1, 1)):
    balance = np.tile([[gains[0], gains[1]], [gains[1], gains[2]]], (len(mosaic) // 2, mosaic.shape[1] // 2))
    return lambda: demosaicing_CFA_Bayer_Menon2007((mosaic - float(black)) * balance, "RGGB") / gains + black


def libraw(algorithm, mosaic, threads, black=0, white=255, gains=(1, 1, 1), *, in_input_units=False):
    """The file is unpacked beforehand, and no colour matrix or curve is applied."""
    file = io.BytesIO()
    frames.write_dng(file, mosaic.astype(np.uint16), black, white, gains)
    file.seek(0)
    raw = rawpy.imread(file)
    raw.unpack()
    plain = {"gamma": (1, 1), "no_auto_bright": True, "adjust_maximum_thr": 0, "output_color": rawpy.ColorSpace.raw}

    def call():
        with threadpool_limits(threads, "openmp"):
            rgb = raw.postprocess(demosaic_algorithm=algorithm, output_bps=16, user_wb=[*gains, gains[1]], **plain)
        return rgb / 65535 / gains * (white - black) + black if in_input_units else rgb

    return call


MODELS = ("fast", "default", "best")
DEMOSAICERS = {
    **{f"snugnet {model}": functools.partial(ours, model) for model in MODELS},
    "OpenCV bilinear": functools.partial(opencv, cv2.COLOR_BayerRGGB2RGB),
    "OpenCV edge-aware": functools.partial(opencv, cv2.COLOR_BayerRGGB2RGB_EA),
    **{
        f"LibRaw {name}": functools.partial(libraw, rawpy.DemosaicAlgorithm[name])
        for name in ("PPG", "AHD", "DCB", "DHT")
    },
    "colour-demosaicing Menon": menon,
}
