"""A graph must hold all its weights, since the card's hashes cover no other file."""

import onnx
import pytest
from onnx import TensorProto, helper

import psiforge as pf
from psiforge._base.storage.location import Location
from psiforge._src.deploy import shipped
from psiforge._src.deploy.format.files import GRAPH, ModelFiles
from tests.helpers import python


@pytest.fixture(scope="module")
def files():
    return pf.load().files


def write_with(files, graph, folder):
    """With a card whose hashes are right."""
    ModelFiles(files.card, files.content | {GRAPH: graph}).write(Location.of(folder))


def node(**attributes):
    return helper.make_node("Any", [], [], **attributes)


def graph_of(*nodes, **tensors):
    return helper.make_graph(nodes, "inner", [], [], **tensors)


def sparse(values=None, indices=None):
    return onnx.SparseTensorProto(values=values, indices=indices)


PLACES = {
    "initializer": lambda m, t: m.graph.initializer.append(t),
    "sparse values": lambda m, t: m.graph.sparse_initializer.append(sparse(values=t)),
    "sparse indices": lambda m, t: m.graph.sparse_initializer.append(sparse(indices=t)),
    "attribute": lambda m, t: m.graph.node.append(node(value=t)),
    "list attribute": lambda m, t: m.graph.node.append(node(values=[t])),
    "sparse attribute": lambda m, t: m.graph.node.append(node(value=sparse(t))),
    "subgraph": lambda m, t: m.graph.node.append(node(body=graph_of(initializer=[t]))),
    "nested subgraph": lambda m, t: m.graph.node.append(
        node(bodies=[graph_of(node(body=graph_of(node(value=t))))])
    ),
    "function": lambda m, t: m.functions.add(node=[node(value=t)]),
    "function's default": lambda m, t: m.functions.add(attribute_proto=node(value=t).attribute),
    "training": lambda m, t: m.training_info.add(algorithm=graph_of(initializer=[t])),
}


@pytest.mark.parametrize("place", PLACES)
def test_external_tensor_is_refused_wherever_it_lies(files, place, tmp_path):
    graph = onnx.load_from_string(files.content[GRAPH])
    tensor = TensorProto(name="outside", data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value="weights.bin")
    PLACES[place](graph, tensor)
    write_with(files, graph.SerializeToString(), tmp_path)
    with pytest.raises(pf.InputError, match="'outside' as external data"):
        pf.load(tmp_path)


def test_graph_that_onnx_saved_with_external_data_is_refused_in_its_own_folder(
    files, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    onnx.save(onnx.load_from_string(files.content[GRAPH]), GRAPH, save_as_external_data=True)
    write_with(files, (tmp_path / GRAPH).read_bytes(), tmp_path)
    for command in (pf.load, pf.deploy, pf.bench):
        with pytest.raises(pf.InputError, match=r"model\.onnx keeps .* as external data"):
            command(tmp_path)


def test_what_is_no_graph_is_refused(files, tmp_path):
    for content in (b"no graph", b"no graph, but a location"):
        write_with(files, content, tmp_path)
        with pytest.raises(pf.InputError, match="graph"):
            pf.load(tmp_path)


def test_the_word_alone_is_no_reason_to_refuse(files, tmp_path):
    graph = onnx.load_from_string(files.content[GRAPH])
    graph.doc_string = "the location of the axis"
    write_with(files, graph.SerializeToString(), tmp_path)
    assert pf.load(tmp_path).grid == (101, 161)


def test_our_own_graphs_load_without_the_slow_import():
    code = f"import sys, psiforge as pf; [*map(pf.load, {list(shipped.FOLDERS)})];"
    assert python("-c", code + "print('onnx' in sys.modules)") == "False\n"
