"""CIFAR-10's binary files (Krizhevsky 2009): each record is a label, then 32 x 32 red, green and blue."""

import hashlib
import http.client
import logging
import tarfile
import tempfile
import urllib.request
from pathlib import Path, PurePosixPath

import numpy as np

from snugnet.bayer.patterns import Array
from snugnet.errors import SnugnetError
from snugnet.files import cache_folder, write_atomically

URL = "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz"
MD5 = "c32a1d4ab5d03f1284b67883e8d87530"  # the checksum that its authors publish
CLASSES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
FILES = (*(f"data_batch_{number}.bin" for number in range(1, 6)), "test_batch.bin")
SIDE = 32
RECORD = 1 + 3 * SIDE**2
MAX_DOWNLOAD = 200 * 2**20


def download() -> Path:
    folder = cache_folder() / "cifar10"
    if all((folder / name).is_file() for name in FILES):
        return folder
    logging.getLogger("snugnet").info("Downloading CIFAR-10 (162 MB) from %s to %s.", URL, folder)
    with tempfile.TemporaryFile() as archive:
        try:
            with urllib.request.urlopen(URL, timeout=60) as response:
                archive.write(response.read(MAX_DOWNLOAD))
        except (OSError, http.client.HTTPException) as error:
            raise SnugnetError(f"{URL} could not be downloaded ({error}). Give a folder of its files.") from None
        archive.seek(0)
        if hashlib.file_digest(archive, "md5").hexdigest() != MD5:
            raise SnugnetError(f"The download from {URL} has the wrong checksum, so it was not used. Try again.")
        archive.seek(0)
        with tarfile.open(fileobj=archive) as members:
            for member in members:
                if (name := PurePosixPath(member.name).name) in FILES and (file := members.extractfile(member)):
                    write_atomically(folder / name, file.read())
    return folder


def read(paths: list[Path]) -> tuple[Array, Array]:
    """The pictures, N x H x W x 3, and their labels."""
    batches = []
    for path in paths:
        content = np.fromfile(path, np.uint8)
        if not content.size or content.size % RECORD or content[::RECORD].max() >= len(CLASSES):
            raise SnugnetError(f"{path} is cut short, or is not a CIFAR-10 binary file.")
        batches.append(content.reshape(-1, RECORD))
    records = np.concatenate(batches)
    return records[:, 1:].reshape(-1, 3, SIDE, SIDE).transpose(0, 2, 3, 1), records[:, 0].astype(np.int64)
