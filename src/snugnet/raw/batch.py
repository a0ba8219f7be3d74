"""Many files: deciding where each goes, then reading, computing and writing side by side."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from snugnet.bayer.demosaic import demosaic
from snugnet.bayer.model import Model
from snugnet.bayer.patterns import Array
from snugnet.errors import SnugnetError, suggest
from snugnet.files import files_under, replacing
from snugnet.raw import read
from snugnet.raw.develop import interpolate, render
from snugnet.raw.frame import Options
from snugnet.raw.write import FORMATS, Format

logger = logging.getLogger("snugnet")


@dataclass(frozen=True)
class Job:
    source: Path
    target: Path


@dataclass(frozen=True)
class Outcome:
    source: Path
    written: Path | None = None
    error: str | None = None


def choose_format(output: Path, name: str | None) -> tuple[Format, bool]:
    """The format, and whether `output` names one file and not a folder."""
    name = {"tif": "tiff", "jpg": "jpeg"}.get(name.lower(), name.lower()) if name else None
    if name and name not in FORMATS:
        raise SnugnetError(f"There is no format {name!r}. {suggest(name, FORMATS)}")
    suffix = "" if output.is_dir() else output.suffix.lower()
    implied = [form for form in FORMATS.values() if suffix in form.suffixes]
    if implied and name and FORMATS[name] not in implied:
        raise SnugnetError(f"{output} is not a name for a {name} file.")
    if not implied and (output.is_file() or (suffix[1:].isalpha() and len(suffix) <= 5)):
        suffixes = dict.fromkeys(form.suffixes[0] for form in FORMATS.values())
        raise SnugnetError(f"{output} is neither a folder nor a file that snugnet writes ({', '.join(suffixes)}).")
    return FORMATS[name] if name else implied[0] if implied else FORMATS["tiff"], bool(implied)


def plan(inputs: Sequence[Path], output: Path, form: Format, is_file: bool, options: Options) -> list[Job]:
    """A folder's layout is kept. Two files that differ only in their suffix keep it in their names."""
    wanted = read.CAMERA_SUFFIXES | read.FITS_SUFFIXES | {".raw"}
    wanted |= read.DUMP_SUFFIXES if options.size else read.ARRAY_SUFFIXES if options.pattern else set()
    sources: dict[Path, tuple[Path, Path]] = {}  # by real path: as given, and its name under the output
    for given in inputs:
        found = [(given, Path(given.name))]
        if given.is_dir():
            results = output.resolve() if given.resolve() in output.resolve().parents else None
            paths = [path for path in files_under(given) if results not in path.resolve().parents]
            found = [(path, path.relative_to(given)) for path in paths if path.suffix.lower() in wanted]
            if not found:
                raise SnugnetError(
                    f"{given} holds no camera files. Plain mosaics need --pattern, and dumps --size too."
                )
            if skipped := sum(path.suffix.lower() in read.ARRAY_SUFFIXES - wanted for path in paths):
                logger.warning(
                    "%s: skipped %d TIFF, PNG, PGM or NPY files. If they are mosaics, give --pattern.", given, skipped
                )
        for path, name in found:
            sources.setdefault(path.resolve(), (path, name))
    if is_file and len(sources) > 1:
        raise SnugnetError(f"{len(sources)} files cannot all be written to {output}. Give a folder, and --format.")
    stems = Counter(str(name.with_suffix("")).casefold() for _, name in sources.values())
    jobs: dict[str, Job] = {}
    for path, name in sources.values():
        stem = name if stems[str(name.with_suffix("")).casefold()] > 1 else name.with_suffix("")
        job = Job(path, output if is_file else output / f"{stem}{form.suffixes[0]}")
        if (other := jobs.setdefault(_identity(job.target), job)) is not job:
            raise SnugnetError(
                f"{other.source} and {path} would both become {job.target}. Give their parent folder instead."
            )
    return list(jobs.values())


def _identity(path: Path) -> str:
    return str(path.resolve()).casefold()  # many disks ignore letter case


@dataclass
class Converter:
    jobs: list[Job]
    form: Format
    options: Options
    model: Model
    threads: int | None = None
    compress: bool = False
    force: bool = False

    def __post_init__(self) -> None:
        self._inputs = {_identity(job.source) for job in self.jobs}
        self._owners = {_identity(job.target): job for job in self.jobs}

    def run(self) -> Iterator[Outcome]:
        """One outcome for each frame, or for each file that fails. The others go on."""
        frames = self._frames()
        writing: Future[Outcome] | None = None
        with ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(1) as writer:
            reading = reader.submit(next, frames, None)
            # Load the kernel while LibRaw decodes. Other files may need it for another sample type.
            if self.jobs[0].source.suffix.lower() in read.CAMERA_SUFFIXES:
                demosaic(np.zeros((2, 2), np.uint16), "RGGB", model=self.model)
            while (item := reading.result()) is not None:
                reading = reader.submit(next, frames, None)
                if isinstance(item, Outcome):
                    yield item
                    continue
                job, exposure = item
                if self.form.depth:
                    rgb = render(exposure, self.model, self.form.depth, self.threads)
                else:
                    rgb = interpolate(exposure, self.model, self.threads)
                    if len(set(exposure.frame.black)) > 1 and not exposure.frame.index:
                        logger.warning("%s: its black levels were all raised to %g.", job.source, exposure.levels.black)
                if writing:
                    yield writing.result()
                writing = writer.submit(self._write, job, rgb, exposure)
                del rgb, exposure, item
            if writing:
                yield writing.result()

    def _frames(self) -> Iterator[tuple[Job, read.Exposure] | Outcome]:
        for job in self.jobs:
            try:
                self._check(job, job.target)
                for exposure in read.read(job.source, self.options):
                    index = exposure.frame.index
                    target = job.target if index is None else job.target.with_stem(f"{job.target.stem}_{index:04}")
                    try:
                        self._check(job, target)
                        yield Job(job.source, target), exposure
                    except SnugnetError as error:
                        yield Outcome(job.source, error=str(error))
            except SnugnetError as error:
                yield Outcome(job.source, error=str(error))

    def _check(self, job: Job, target: Path) -> None:
        if _identity(target) in self._inputs and target.exists():
            raise SnugnetError(f"{job.source}: {target} is an input, and is never replaced.")
        if (owner := self._owners.setdefault(_identity(target), job)) is not job:
            raise SnugnetError(f"{job.source}: {target} is the output of {owner.source}.")
        if target.exists() and not self.force:
            raise SnugnetError(f"{job.source}: {target} exists. Give --force to replace it.")

    def _write(self, job: Job, rgb: Array, exposure: read.Exposure) -> Outcome:
        try:
            with replacing(job.target) as partial:
                self.form.write(partial, rgb, exposure, self.compress)
        except (SnugnetError, OSError) as error:
            return Outcome(
                job.source,
                error=f"{job.source}: cannot write {job.target}: {getattr(error, 'strerror', None) or error}",
            )
        return Outcome(job.source, job.target)
