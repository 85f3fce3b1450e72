"""dlib's files: those that real dlib wrote (see dlib_files/make.cpp), and its Python wheel."""

import contextlib
import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import streamllm as sl
from streamllm.interop import DlibError, read_dlib, write_dlib
from streamllm.interop.dlib_encoding import Reader, Writer
from tests.functions.twin import RBF, gram, uniform
from tests.models import FUNCTIONS, decision

FOLDER = Path(__file__).with_name("dlib_files")
LINES = [line.split("\t") for line in (FOLDER / "index.tsv").read_text("utf-8").splitlines()]
TYPES = {name: cpp_type for name, cpp_type, *_ in LINES}
VALUES = {name: values for name, _, *values in LINES}
PROBES = np.array([[0.25, 0.5, 0.75], [1.5, 0.125, 0], [0, 2, 0.375]])
SVM = "decision_function<radial_basis_kernel>"
MULTICLASS = "multiclass_linear_decision_function"


def content(name):
    return (FOLDER / f"{name}.dat").read_bytes()


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("dlib") / "function.dat"


@pytest.mark.parametrize("name", TYPES)
def test_we_give_dlibs_values_and_write_its_bytes(name, path):
    function = read_dlib(FOLDER / f"{name}.dat", TYPES[name])
    if name == "multiclass_sparse":
        assert [function(dict(enumerate(x))) for x in PROBES] == VALUES[name]
    else:
        tolerance = 1e-6 if "float" in name else 1e-13
        assert_allclose(function(PROBES).ravel(), np.array(VALUES[name], float), 0, tolerance)
    spelled = write_dlib(function, path)
    assert path.read_bytes() == content(name)
    write_dlib(sl.loads(sl.dumps(read_dlib(path, spelled))), path, spelled)
    assert path.read_bytes() == content(name)


@pytest.mark.parametrize(
    "kernel",
    [
        RBF,
        sl.kernels.Linear(),
        sl.kernels.Polynomial(0.5, 1, 3),
        sl.kernels.Sigmoid(),
        sl.kernels.HistogramIntersection(),
    ],
    ids=repr,
)
def test_the_wheel_reads_what_we_write(kernel, path):
    wheel = pytest.importorskip("_dlib_pybind11", reason="needs the dlib-bin wheel")
    alpha, basis, X = 1e3 * uniform(70), uniform(70, 21, seed=1), uniform(20, 21, seed=2)
    ours = sl.DecisionFunction(alpha, 0.0, kernel, basis)
    name = write_dlib(ours, path).split("<")[1].removesuffix("_kernel")
    kind = getattr(wheel, f"_decision_function_{name}")
    theirs = kind.__new__(kind)
    theirs.__setstate__((path.read_bytes(),))
    errors = ours(X) - [theirs(wheel.vector(x.tolist())) for x in X]
    assert (abs(errors) < 1e-12 * (abs(gram(kernel, X, basis)) @ abs(alpha))).all()
    assert theirs.__getstate__()[0] == path.read_bytes()


def test_we_read_a_classifier_that_the_wheel_trained(path):
    dlib = pytest.importorskip("dlib", reason="needs the dlib-bin wheel")
    X = uniform(100, 3)
    rows, y = [dlib.vector(x.tolist()) for x in X], np.sign(X[:, 0] * X[:, 1])
    trainer = dlib.svm_c_trainer_radial_basis()
    trainer.gamma = 2
    trainer.set_c(100)
    theirs = trainer.train(dlib.vectors(rows), dlib.array(y.tolist()))
    path.write_bytes(theirs.__getstate__()[0])
    labels, scores = read_dlib(path, SVM).predict(X)
    assert_allclose(scores, [theirs(row) for row in rows], atol=1e-11)
    assert (labels == y).mean() > 0.95


def test_a_binary_classifier_has_dlibs_labels_unless_others_or_none_are_given(path):
    f = FUNCTIONS["decision"]()
    distance = sl.DistanceFunction.from_decision_function(f)
    for function in (sl.ProbabilisticFunction(-1, 0, distance), f):
        kind = write_dlib(function, path)
        assert read_dlib(path, kind).labels == (-1, 1)
        assert read_dlib(path, kind, labels=["free", "hit"]).labels == ("free", "hit")
    assert read_dlib(path, kind).describe(np.array([0.3])) == {"label": 1, "score": 0.3}
    assert read_dlib(path, kind, labels=()).describe(np.array([0.3])) == {}
    with pytest.raises(sl.StreamllmError, match=r"^there are 3 labels"):
        read_dlib(path, kind, labels="abc")


@pytest.mark.parametrize("name", sorted(FUNCTIONS.keys() - {"probabilistic", "normalized_llm"}))
def test_an_object_of_ours_comes_back(name, path):
    function = FUNCTIONS[name]()
    spelled = write_dlib(function, path)
    assert_array_equal(read_dlib(path, spelled).apply(PROBES), function.apply(PROBES))
    spelled = write_dlib(function, path, spelled.replace("double", "float"))
    assert_allclose(read_dlib(path, spelled).apply(PROBES), function.apply(PROBES), atol=1e-5)


@given(
    st.floats(allow_nan=False, allow_infinity=False),
    st.floats(width=32, allow_nan=False, allow_infinity=False),
)
def test_every_number_comes_back(double, single):
    for scalar, value in (("double", double), ("float", single)):
        writer = Writer(scalar)
        writer.real(value)
        reader = Reader(bytes(writer.data), None)
        assert (reader.real(), reader.scalar, reader.remaining) == (value, scalar, 0)


def test_a_file_of_another_type_is_refused_unless_its_bytes_are_alike():
    alike = [
        {"linear", "histogram"},
        {"sigmoid", "offset"},
        {"radial_basis", "float", "empty", "distance", "centroid"},
        {"normalized", "normalized_float"},
    ]
    for name in TYPES:
        for other in TYPES.keys() - next((group for group in alike if name in group), {name}):
            with pytest.raises(DlibError, match=rf"{name}.dat cannot be read as"):
                read_dlib(FOLDER / f"{name}.dat", TYPES[other])
    with pytest.raises(DlibError, match=r"squared_norm is 0\.125"):
        read_dlib(FOLDER / "radial_basis.dat", TYPES["distance"])
    with pytest.raises(DlibError, match="a double, not a float"):
        read_dlib(FOLDER / "radial_basis.dat", TYPES["float"])


@pytest.mark.parametrize("name", ["probabilistic", "projection", "multiclass_sparse"])
def test_every_cut_and_any_trailing_byte_is_refused(name, path):
    data = content(name)
    for length in range(len(data)):
        path.write_bytes(data[:length])
        with pytest.raises(DlibError, match=r"ends too soon|more than the file can hold"):
            read_dlib(path, TYPES[name])
    path.write_bytes(data + b"\n")
    with pytest.raises(DlibError, match="1 bytes are left over"):
        read_dlib(path, TYPES[name])


@given(st.sampled_from(["normalized", "projection", "multiclass_sparse"]), st.data())
def test_a_damaged_file_is_refused_or_written_back_as_it_is(path, name, data):
    damaged = bytearray(content(name))
    start = data.draw(st.integers(0, len(damaged) - 1))
    damaged[start : start + data.draw(st.integers(0, 3))] = data.draw(st.binary(max_size=3))
    path.write_bytes(damaged)
    with contextlib.suppress(DlibError):
        write_dlib(read_dlib(path, TYPES[name]), path)
    assert path.read_bytes() == damaged


@pytest.mark.parametrize("shape", [(2**62, 1), (10**7, 1), (3, 10**7), (0, 2**63), (10**7, 0)])
def test_a_false_size_takes_no_memory(shape, path):
    writer = Writer("double")
    writer.shape(*shape)
    path.write_bytes(writer.data + content("projection"))
    tracemalloc.start()
    with pytest.raises(DlibError, match=r"more than the file can hold|cannot stand"):
        read_dlib(path, TYPES["projection"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**6


@pytest.mark.parametrize(
    "spelling",
    [
        "normalized_function< decision_function<\n  radial_basis_kernel<sample_type> > >",
        "::dlib::normalized_function<dlib::decision_function<radial_basis_kernel<matrix<double,3,1>>>>",
        f"normalized_function<{SVM}, dlib::vector_normalizer<matrix<double, 0, 1>>>",
    ],
)
def test_the_type_may_be_pasted_from_cpp(spelling):
    assert read_dlib(FOLDER / "normalized.dat", spelling).function.kernel.gamma == 0.7


@pytest.mark.parametrize(
    ("spelling", "message"),
    [
        ("decision_function", "must have one of linear_kernel"),
        ("decision_function<kernel_type>", "'kernel_type' where"),
        ("decision_function<sparse_linear_kernel>", "'sparse_linear_kernel' where"),
        (f"{MULTICLASS}<radial_basis_kernel>", "one of linear_kernel, sparse_linear_kernel"),
        (f"{MULTICLASS}<linear_kernel, my_enum>", "'my_enum' is not supported"),
        (f"normalized_function<{SVM}, vector_normalizer_pca<s>>", "not supported"),
        ("decision_function<linear_kernel<matrix<long double,0,1>>>", "long double"),
        (SVM[:-1], "do not match"),
        (SVM + ">", "do not match"),
        ("normalized_function<" * 1000, "C\\+\\+ type's name"),
    ],
    ids=lambda text: text[:40],
)
def test_a_type_that_we_cannot_read_is_explained(spelling, message):
    with pytest.raises(DlibError, match=message):
        read_dlib(FOLDER / "linear.dat", spelling)


def test_a_pickle_is_named_and_never_loaded(path):
    path.write_bytes(pickle.dumps({}))
    with pytest.raises(DlibError, match=r"is a pickle.*__getstate__"):
        read_dlib(path, SVM)


def with_labels(*labels):
    return sl.MulticlassLinearDecisionFunction(np.eye(2), [0, 0], labels)


@pytest.mark.parametrize(
    ("new", "cpp_type", "message"),
    [
        (FUNCTIONS["normalized_llm"], None, "no counterpart of LLM"),
        (FUNCTIONS["probabilistic"], None, "put the NormalizedFunction outside"),
        (decision, "decision_function<linear_kernel>", "this object is a decision_function<radial"),
        (lambda: with_labels(0.5, 2**53 + 1), None, "9007199254740993 is no double"),
        (lambda: with_labels(1, "a"), None, "label 'a' is no double"),
        (lambda: with_labels(1, -1), f"{MULTICLASS}<linear_kernel, unsigned>", "-1 is no unsigned"),
        (lambda: sl.DecisionFunction(b=1e50), SVM[:-1] + "<float>>", "too large for a float"),
    ],
)
def test_what_dlib_could_not_read_is_not_written(new, cpp_type, message, path):
    path.write_bytes(b"old")
    with pytest.raises(DlibError, match=message):
        write_dlib(new(), path, cpp_type)
    assert path.read_bytes() == b"old"
