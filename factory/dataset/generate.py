"""Fan a dataset's shards out to Ray tasks, or on a host without Ray to processes."""

from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial
from importlib.metadata import version
from multiprocessing import get_context

from factory.cluster import map_unordered, once_per_node, ray_cluster
from factory.dataset.card import CARD, describe
from factory.dataset.plan import DatasetPlan
from factory.dataset.reader import MANIFEST, Dataset
from factory.dataset.shard import RECEIPTS, Receipt, is_intact, receipt_file, write_shard
from factory.errors import InputError
from factory.progress import progress_bar
from factory.solver.solve import compile_kernels, usable_cores
from factory.storage import Location, claim_folder


def generate_dataset(plan: DatasetPlan, folder: Location, without_ray: bool = False) -> Dataset:
    """Solve the shards that are missing or damaged, and then write the manifest."""
    claim_folder(folder, plan.to_dict())
    finished = (folder / MANIFEST).is_file()
    receipts = {
        shard: receipt
        for shard, receipt in _receipts(plan, folder).items()
        if is_intact(folder, receipt)
    }
    missing = [shard for shard in range(plan.shard_count) if shard not in receipts]
    if finished and not missing:
        return Dataset.open(folder)
    if missing:
        receipts |= _solve_shards(plan, folder, missing, without_ray)
    shards = [receipts[shard] for shard in range(plan.shard_count)]
    dataset = Dataset(folder, plan.to_dict() | {"psiforge": version("psiforge"), "shards": shards})
    (folder / CARD).write_bytes(describe(dataset).encode())
    (folder / MANIFEST).write_json(dataset.manifest)
    (folder / RECEIPTS).delete()
    folder.delete_partial_files()
    return dataset


def _receipts(plan: DatasetPlan, folder: Location) -> dict[int, Receipt]:
    if (folder / MANIFEST).is_file():
        return dict(enumerate(Dataset.open(folder).manifest["shards"]))
    files = {shard: receipt_file(folder, shard) for shard in range(plan.shard_count)}
    return {shard: file.read_json() for shard, file in files.items() if file.is_file()}


def _prepare_node(folder: Location) -> None:
    if not folder.is_folder():
        raise InputError(
            f"A node of the cluster cannot see {folder}. Choose a folder that all nodes share."
        )
    compile_kernels()  # the node's other workers then read the disk cache


def _solve_shards(
    plan: DatasetPlan, folder: Location, shards: list[int], without_ray: bool
) -> dict[int, Receipt]:
    receipts = {}
    done = plan.count - sum(len(plan.ids_of(shard)) for shard in shards)
    with ExitStack() as stack:
        finished: Iterable[tuple[int, Receipt]]
        if without_ray:
            compile_kernels()
            pool = stack.enter_context(get_context("spawn").Pool(usable_cores()))
            written = pool.imap(partial(write_shard, plan, folder), shards)
            finished = zip(shards, written, strict=True)
        else:
            stack.enter_context(ray_cluster())
            once_per_node(_prepare_node, folder)
            finished = map_unordered(write_shard, (plan, folder), shards)
        with progress_bar("Solving", plan.count, "cases", done) as bar:
            for shard, receipt in finished:
                receipts[shard] = receipt
                bar.update(len(plan.ids_of(shard)))
    return receipts
