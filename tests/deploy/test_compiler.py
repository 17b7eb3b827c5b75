"""The compiler's operations, against numpy and ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from psiforge import ExportError
from psiforge._src.deploy.compiler import functions as f
from psiforge._src.deploy.compiler.c_code import CCode
from psiforge._src.deploy.compiler.derivatives import jacobians
from psiforge._src.deploy.compiler.from_onnx import translate
from psiforge._src.deploy.compiler.graph import concatenate, ordered, placeholder, take, tensor
from psiforge._src.deploy.compiler.kernels import write_program
from psiforge._src.deploy.compiler.native import NativeProgram
from psiforge._src.deploy.compiler.savings import merged_product, without_whole
from psiforge._src.deploy.compiler.schedule import schedule
from psiforge._src.deploy.compiler.to_onnx import onnx_model
from psiforge._src.deploy.compiler.to_torch import TorchGraph

RANDOM = np.random.default_rng(0)
GUARD = 32


def compiled(row, outputs, values):
    """Each output of one case. Nothing may be written beyond it."""
    program = NativeProgram(row, {f"y{n}": each for n, each in enumerate(outputs)})
    buffers = [np.full(each.size + GUARD, 77, np.float32) for each in outputs]
    program.fill(np.float32(values).reshape(1, -1), *buffers)
    assert all((each[-GUARD:] == 77).all() for each in buffers)
    return [y[:-GUARD].reshape(node.shape) for y, node in zip(buffers, outputs, strict=True)]


@pytest.mark.parametrize("name", ["exp", "log", "sin", "cos", "floor", "sqrt", "tanh", "atan"])
def test_elementary_function_is_within_a_few_roundings(name):
    special = [np.nan, np.inf, -np.inf, 0, -1, 1e-30, 2**23 - 0.5, -3e9]
    values = np.float32(np.r_[np.linspace(-80, 80, 4001), RANDOM.normal(0, 1, 1000), special])
    values = values[:-2] if name in ("sin", "cos") else values
    row = placeholder("x", len(values))
    with np.errstate(all="ignore"):
        right = getattr(np, name)(values.astype(float)).astype(np.float32)
    floor = 3e-7 if name in ("sin", "cos", "log") else 1e-37
    np.testing.assert_allclose(
        compiled(row, [getattr(f, name)(row)], values)[0], right, 1e-6, floor
    )


@pytest.mark.parametrize("rows", [1, 2, 7])
@pytest.mark.parametrize(("terms", "columns"), [(3, 20), (5, 1), (19, 15), (33, 16), (18, 113)])
def test_product_is_right_for_sizes_that_fit_no_vector(rows, terms, columns):
    a, b = RANDOM.normal(size=(2, rows, terms)), RANDOM.normal(size=(2, terms, columns))
    row, bias = placeholder("x", a.size + b.size), RANDOM.normal(size=columns)
    x, y = row[: a.size].reshape(*a.shape), row[a.size :].reshape(*b.shape)

    def products(x, y):
        turned = y.transpose(0, 2, 1) @ x.transpose(0, 2, 1)
        return [(x @ y + bias) * 2, x @ b[0] - x[..., :1], a[0] @ y, turned]

    ours = compiled(row, products(x, y), np.r_[a.ravel(), b.ravel()])
    for values, right in zip(ours, products(a, b), strict=True):
        np.testing.assert_allclose(values, right, atol=3e-5)


@pytest.mark.parametrize("shape", [(3, 5), (9, 16), (21, 100)])
def test_reductions_are_right_and_keep_a_nan(shape):
    values, row = RANDOM.normal(size=shape), placeholder("x", *shape)
    values[1, -2] = np.nan

    def reductions(x):
        return [getattr(x, op)(axis) for op in ("sum", "max", "min") for axis in (0, 1, None)]

    ours = compiled(row, reductions(row), values)
    for found, right in zip(ours, reductions(values), strict=True):
        np.testing.assert_allclose(found, right, atol=1e-5)


def test_index_never_leaves_its_table():
    places, row = [np.nan, np.inf, -np.inf, -3, 2, 1e30], placeholder("x", 6)
    (taken,) = compiled(row, [take(np.arange(10), row, [0, 2])], places)
    assert taken.tolist() == [[0, 7, 0, 0, 2, 7], [2, 9, 2, 2, 4, 9]]


@pytest.mark.parametrize("count", [3, 4, 7, 33])
def test_neighbouring_values_are_taken_for_any_number_of_places(count):
    values, places = RANDOM.normal(size=60), RANDOM.integers(0, 47, (2, count))
    row, offsets = placeholder("x", 60 + places.size), np.add.outer([0, 10], range(4))
    taken = take(row[:60], row[60:].reshape(2, count), offsets)
    (ours,) = compiled(row, [taken], np.r_[values, places.ravel()])
    np.testing.assert_array_equal(ours, np.float32(values)[np.add.outer(offsets, places)])


@pytest.mark.parametrize("shape", [(145, 44), (48, 5), (31, 16)])
def test_matrix_that_is_used_both_ways_is_stored_once(shape):
    matrix, values = RANDOM.normal(size=shape) / 9, RANDOM.normal(size=(1, shape[1]))

    def steps(x):
        return [x := abs(x @ matrix.T) @ matrix for _ in range(3)]

    row = placeholder("x", *values.shape)
    np.testing.assert_allclose(compiled(row, steps(row), values), steps(values), atol=1e-5)
    program = write_program(CCode("", {}), {"y": steps(row)[-1]})
    assert program.constants.size < 1.9 * matrix.size + 32


def test_parts_of_a_linear_map_and_products_with_them_are_had_without_it():
    coils, cores = RANDOM.normal(size=(5, 33 * 65)), RANDOM.normal(size=(6, 8 * 9))
    across, up, probes = (RANDOM.normal(size=each) for each in ((33, 8), (9, 65), (7 * 9, 70)))

    def flux(x):
        core = (x[:, 5:11] @ cores + cores[0]) * x[:, 11:]
        return (x[:, :5] @ coils).reshape(33, 65) + across @ (core.reshape(8, 9) @ up)

    values, row = RANDOM.normal(size=(1, 12)), placeholder("x", 1, 12)
    psi, right = flux(row), flux(values)
    signals = merged_product(psi[::5, ::8].reshape(1, -1), tensor(probes))
    results = without_whole(psi, [signals, abs(psi[1::2, ::2])])
    assert max(node.size for node in ordered(results) if node.op != "constant") == 16 * 33
    assert max(node.size for node in ordered([signals])) < probes.size / 5
    ours = compiled(row, results, values)
    np.testing.assert_allclose(ours[0], right[::5, ::8].reshape(1, -1) @ probes, atol=2e-4)
    np.testing.assert_allclose(ours[1], abs(right[1::2, ::2]), atol=5e-5)


def test_only_what_is_needed_is_computed_once_and_in_one_loop():
    row = placeholder("x", 1, 32)
    f.log(row)
    hidden = row @ np.eye(32) + f.exp(np.ones(32))
    layer = hidden * f.sigmoid(row @ np.eye(32) + f.exp(np.ones(32)))
    assert [node.op for node in ordered([layer])].count("matmul") == 1
    assert "log" not in [node.op for node in ordered([layer])]
    assert len(schedule({"y": layer}).steps) == 1


CONSTANTS = """float[4,2,3,3] k = {%s}, float[4] b = {1, 2, 3, 4}, float[4] twice = {1, 1, 2, 2},
    float[7] g = {1, 2, 3, 4, 5, 6, 7}, int64[2] axes = {1, 3}, int64[1] last = {-1},
    int64[2,2] places = {0, -1, 0, 0}, int64[8] pads = {0, 0, 1, 2, 0, 0, 3, 0},
    int64 two = {2}, int64[1] far = {-99},
    int64[4] copies = {1, 2, 1, 2}, float half = {0.5}"""
OPERATIONS = [
    "y = Conv <pads = [1, 1, 1, 1]> (x, k, b)",
    "y = Conv <strides = [2, 1], dilations = [1, 2]> (x, k)",
    "y = MaxPool <kernel_shape = [2, 2], strides = [2, 2], ceil_mode = 1> (x)",
    'y = Resize <mode = "nearest", nearest_mode = "floor", coordinate_transformation_mode = '
    '"asymmetric"> (x, , twice)',
    "p = Slice(x, last, far, last, last) q = Concat <axis = 1> (p, x) y = Transpose(q)",
    "y = LayerNormalization(x, g, g)",
    "y = Softmax <axis = 2> (x)",
    "p = ReduceMean(x, axes) q = ReduceL2(x, last) r = ReduceMax(x) y = Sum(p, q, r)",
    "p = ArgMax <axis = 2> (x) q = Div(p, two) r = Cast <to = 1> (q) y = Identity(r)",
    "p = ArgMin <axis = 2> (x) y = GatherElements <axis = 2> (x, p)",
    "y = Gather <axis = 2> (x, places)",
    "y = GatherND(x, places)",
    'p = Pad(x, pads, half) q = Pad <mode = "reflect"> (x, pads) y = Min(p, q)',
    "p = CumSum(x, two) y = Tile(p, copies)",
    "p, q = Split <axis = 3, num_outputs = 2> (x) y = Concat <axis = 3> (q, p)",
    "p = Log(x) q = IsNaN(p) r = Not(q) y = Where(r, p, half)",
    'p = Gelu(x) q = Gelu <approximate = "tanh"> (x) r = Elu(x) y = Sum(p, q, r)',
    "y = Softplus(x)",
    "p = Tanh(x) q = Asin(p) r = LeakyRelu(x) s = Ceil(x) t = Sign(x) y = Sum(q, r, s, t)",
    "p = Abs(x) q = Pow(p, x) r = Pow(x, two) s = Mod <fmod = 1> (x, half) y = Sum(q, r, s)",
    "p = Transpose <perm = [0, 2, 3, 1]> (x) y = GridSample <align_corners = 1> (x, p)",
]


def graph_of(body):
    constants = CONSTANTS % ", ".join(f"{each:.3f}" for each in RANDOM.normal(size=72))
    text = f"g (float[1,2,5,7] x) => (float[] y) <{constants}> {{ {body} }}"
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 20]> {text}')
    model.graph.output[0].type.tensor_type.ClearField("shape")
    return model.SerializeToString()


@pytest.mark.parametrize("body", OPERATIONS, ids=lambda body: body.split()[2].split("(")[0])
def test_operation_gives_what_onnx_runtime_does(body):
    graph, values = graph_of(body), np.float32(RANDOM.normal(size=(1, 2, 5, 7)))
    row = placeholder("x", *values.shape)
    (right,) = onnxruntime.InferenceSession(graph).run(None, {"x": values})
    (ours,) = compiled(row, translate(graph, {"x": row}, ["y"]), values)
    np.testing.assert_allclose(ours, right, 2e-5, 1e-5, strict=True)


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ("y = Det(x)", "operation Det,"),
        ('y = Resize <mode = "linear"> (x, , twice)', "operation Resize with interpolation"),
        ("y = Cast <to = 10> (x)", "operation Cast with a type"),
    ],
)
def test_operation_that_cannot_be_translated_is_named(body, named):
    with pytest.raises(ExportError, match=named):
        translate(graph_of(body), {"x": placeholder("x", 1, 2, 5, 7)}, ["y"])


def test_every_back_end_gives_the_derivatives_that_torch_does():
    row, weights = placeholder("x", 12), RANDOM.normal(size=(6, 20))
    hidden = f.sigmoid(row.reshape(2, 6) @ weights) * f.sin(row[:2, None]) / (2 + f.cos(row[3]))
    mixed = concatenate([hidden.max(0), hidden.sum(1), np.ones(2), abs(row[::-3])])
    result = f.sqrt(mixed * mixed + 1) + f.log(take(mixed, 9 * abs(row[0])) + 3)
    result = f.where(mixed > 0.1, result, f.minimum(mixed, 0)) - (hidden @ hidden.transpose()).sum()
    (slopes,), flag = jacobians([result], row, 12), row[0] > 0
    values = np.float32(RANDOM.normal(size=(3, 12)))
    module = TorchGraph(row, [result, slopes], flag)
    right = torch.autograd.functional.jacobian(lambda x: module(x)[0].sum(0), torch.tensor(values))
    right = right.permute(1, 2, 0).numpy()
    session = onnxruntime.InferenceSession(onnx_model(row, {"slopes": slopes}, {"flag": flag}))
    of_onnx, flags = session.run(None, {"x": values})
    assert flags.tolist() == (values[:, 0] > 0).tolist()
    np.testing.assert_allclose(of_onnx, right, 1e-4, 1e-4)
    np.testing.assert_allclose(module(torch.tensor(values))[1], right, 1e-4, 1e-4)
    np.testing.assert_allclose(compiled(row, [slopes], values[0])[0], right[0], 1e-4, 1e-4)
