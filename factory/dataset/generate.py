"""Fan a dataset's shards out to Ray tasks, or on a host without Ray to processes."""

from collections.abc import Iterable, Iterator
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from multiprocessing import get_context

from psiforge._base.cluster.connection import ray_cluster
from psiforge._base.cluster.tasks import map_unordered, on_every_node, require_shared
from psiforge._base.errors import ServiceError
from psiforge._base.processes.threads import usable_cores
from psiforge._base.progress import announce, progress_bar
from psiforge._base.storage.folders import check_folder, claimed
from psiforge._base.storage.location import Location
from psiforge._src.factory.dataset.card import finish
from psiforge._src.factory.dataset.config import DatasetConfig
from psiforge._src.factory.dataset.manifest import MANIFEST, ShardInfo
from psiforge._src.factory.dataset.reader import Dataset
from psiforge._src.factory.dataset.shard import SHARD_INFOS, compile_kernels, write_shard
from psiforge._src.factory.problems.problem import union

_NAMED_SHARDS = 10


def generate_dataset(config: DatasetConfig, folder: Location, without_ray: bool = False) -> Dataset:
    """Solve the shards that are missing or damaged, and then write the manifest."""
    check_folder(folder, config.to_dict())
    infos: dict[int, ShardInfo] = {}
    missing = list(range(config.shard_count))
    if (folder / MANIFEST).is_file():
        finished = Dataset.open(folder)
        infos, missing = dict(enumerate(finished.manifest.shards)), finished.damaged_shards()
        if not missing:
            return finished
        names = ", ".join(infos[shard]["file"] for shard in missing[:_NAMED_SHARDS])
        announce(f"Repairing {len(missing):,} of the {len(infos):,} shards: {names}")
    with claimed(folder, config.to_dict()):
        infos |= _solve_shards(config, folder, missing, without_ray)
        shards = [infos[shard] for shard in range(config.shard_count)]
        extent = config.source.training_extent(config.count, config.seed)
        if measured := [shard["extent"] for shard in shards if "extent" in shard]:
            extent |= union(measured)
        found = {"problem": config.source.problem.name, "extent": extent, "shards": shards}
        dataset = finish(folder, config.to_dict() | found)
        (folder / SHARD_INFOS).delete()
        folder.delete_partial_files()
    return dataset


def _solve_shards(
    config: DatasetConfig, folder: Location, shards: list[int], without_ray: bool
) -> dict[int, ShardInfo]:
    infos = {}
    done = config.count - sum(len(config.places_of(shard)) for shard in shards)
    with ExitStack() as stack:
        finished: Iterable[tuple[int, ShardInfo]]
        if without_ray:
            compile_kernels(config)
            pool = stack.enter_context(_processes())
            written = pool.map(partial(write_shard, config, folder), shards)
            finished = zip(shards, written, strict=True)
        else:
            stack.enter_context(ray_cluster())
            require_shared(folder)
            on_every_node(compile_kernels, config)  # its other workers then read the disk cache
            finished = map_unordered(write_shard, (config, folder), shards)
        with progress_bar("Solving", config.count, "cases", done) as bar:
            for shard, info in finished:
                infos[shard] = info
                bar.update(len(config.places_of(shard)))
    return infos


@contextmanager
def _processes() -> Iterator[ProcessPoolExecutor]:
    """One for each core. Unlike multiprocessing's pool, this does not replace one that dies."""
    pool = ProcessPoolExecutor(usable_cores(), get_context("spawn"))
    try:
        yield pool
    except BrokenProcessPool:
        raise ServiceError(
            "A process that solves cases died. Each one first imports the running script, so put "
            'its work under `if __name__ == "__main__":`. If it is there, memory may have run out.'
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)
