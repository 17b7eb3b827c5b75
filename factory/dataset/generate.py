"""Fan a dataset's shards out to Ray tasks."""

from importlib.metadata import version

from factory.cluster import map_unordered, once_per_node, ray_cluster
from factory.dataset.card import CARD, describe
from factory.dataset.plan import DatasetPlan
from factory.dataset.reader import MANIFEST, Dataset
from factory.dataset.shard import RECEIPTS, Receipt, is_intact, receipt_file, write_shard
from factory.errors import InputError
from factory.progress import progress_bar
from factory.solver.solve import compile_kernels
from factory.storage import Location, claim_folder


def generate_dataset(plan: DatasetPlan, folder: Location) -> Dataset:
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
        receipts |= _solve_shards(plan, folder, missing)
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


def _solve_shards(plan: DatasetPlan, folder: Location, shards: list[int]) -> dict[int, Receipt]:
    receipts = {}
    done = plan.count - sum(len(plan.ids_of(shard)) for shard in shards)
    with ray_cluster():
        once_per_node(_prepare_node, folder)
        with progress_bar("Solving", plan.count, "cases", done) as bar:
            for shard, receipt in map_unordered(write_shard, (plan, folder), shards):
                receipts[shard] = receipt
                bar.update(len(plan.ids_of(shard)))
    return receipts
