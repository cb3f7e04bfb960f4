import json
import pathlib
import signal
import subprocess

import pytest
from support.capped import wait_until
from support.tools import MEMREF_CHECK, missing, need, run

from lowering.runtimes import CONTRACTS
from lowering.runtimes.probe import BUILT_IN, Subject, UnavailableError, probe


@pytest.fixture(scope="module")
def mock(tmp_path_factory):
    library = tmp_path_factory.mktemp("mock") / "lib mock 'é%s.so"
    source = pathlib.Path(__file__).with_name("mock.c")
    run(need("gcc"), "-shared", "-fPIC", source, "-o", library)
    return str(library)


def measure(mock, alloc, free="keep", **options):
    return probe(Subject("mock", (mock,), alloc, free), **options)


def command(*arguments, **options):
    done = run(MEMREF_CHECK, "probe", "--format=json", *arguments, **options)
    return json.loads(done.stdout)["allocators"]


@pytest.mark.parametrize(
    ("name", "zero_size", "frees_null", "policy", "file"),
    [
        ("libc", "unique", "ok", "exact", "libc"),
        ("jemalloc", "unique", "ok", "exact", "libjemalloc"),
        ("mimalloc", "unique", "ok", "exact", "libmimalloc"),
        ("tcmalloc", "unique", "ok", "exact", "libtcmalloc"),
        ("openmp", "null", "ok", "exact", "omp"),
        ("opencl", "error", "error", "promote", "libOpenCL"),
        ("opencl-svm", "null", "ok", "exact", "libOpenCL"),
    ],
)
def test_real_allocators(name, zero_size, frees_null, policy, file):
    try:
        found = probe(name, timeout=60)
    except UnavailableError:
        missing(name)
    assert (found.zero_size, found.frees_null, found.policy) == (zero_size, frees_null, policy)
    assert file in found.library
    if contract := CONTRACTS.get(name):
        assert (contract.request.function, contract.request.zero_size) == found[1:4:2]
        assert (contract.frees_null, contract.policy) == (frees_null == "ok", policy)
    if zero_size == "unique":
        assert found.zero_size_alignment == (16 if name == "libc" else 8)


def test_openmp_target_differs_between_gcc_and_llvm():
    need("gcc")
    gnu = probe(BUILT_IN["openmp-target"]._replace(libraries=("libgomp.so.1",)))
    assert gnu.zero_size == "unique"
    found = probe("openmp-target")
    assert found.zero_size == ("null" if "libomptarget" in found.library else "unique")


@pytest.mark.parametrize(
    ("alloc", "free", "zero_size", "frees_result", "frees_null", "policy"),
    [
        ("unique", "keep", "unique", "ok", "ok", "exact"),
        ("unique", "free_but_not_null", "unique", "ok", "crash", "exact"),
        ("marked", "free_but_not_empty", "unique", "crash", "ok", "promote"),
        ("null", "keep", "null", "ok", "ok", "exact"),
        ("null", "free_but_not_null", "null", "crash", "crash", "promote"),
        ("sometimes_null", "free_but_not_null", "null", "crash", "crash", "promote"),
        ("small_pool", "keep", "unique", "ok", "ok", "exact"),
        ("small_pool_with_errno", "keep", "unique", "ok", "ok", "exact"),
        ("next_address", "keep", "shared", "ok", "ok", "promote"),
        ("sentinel", "keep", "shared", "ok", "ok", "promote"),
        ("inside_live", "keep", "shared", "ok", "ok", "promote"),
        ("refusing", "keep", "error", None, "ok", "promote"),
        ("crashing", "keep", "crash", None, "ok", "promote"),
        ("exiting", "keep", "crash", None, "ok", "promote"),
    ],
)
def test_each_outcome(mock, alloc, free, zero_size, frees_result, frees_null, policy):
    found = measure(mock, alloc, free)
    assert (found.zero_size, found.frees_result) == (zero_size, frees_result)
    assert (found.frees_null, found.policy) == (frees_null, policy)


def test_alignment_and_last_words(mock):
    assert measure(mock, "unique")[5:7] == (64, 64)
    assert measure(mock, "marked").zero_size_alignment == 1
    assert "'size is 0'" in measure(mock, "crashing").detail


def test_a_flood_is_not_read_as_a_result(mock):
    found = measure(mock, "flooding", timeout=1)
    assert found.zero_size == "crash"
    assert "hung for 1 s" in found.detail


def is_gone(pid_file):
    return run("ps", "-o", "stat=", "-p", pid_file.read_text(), status=None).stdout[:1] in "Z"


def test_a_hang_leaves_no_process(mock, tmp_path, monkeypatch):
    monkeypatch.setenv("MOCK_PID_FILE", str(tmp_path / "pid"))
    assert measure(mock, "hanging", timeout=1.5).zero_size == "crash"
    assert wait_until(lambda: is_gone(tmp_path / "pid"))


def test_an_interrupt_leaves_no_process(mock, tmp_path, monkeypatch):
    pid = tmp_path / "pid"
    monkeypatch.setenv("MOCK_PID_FILE", str(pid))
    arguments = ["--library", mock, "--alloc=hanging", "--free=keep", "--timeout=60"]
    with subprocess.Popen([MEMREF_CHECK, "probe", *arguments], stderr=subprocess.PIPE) as process:
        assert wait_until(lambda: pid.exists() and pid.read_text())
        process.send_signal(signal.SIGINT)
        assert b"interrupted" in process.communicate()[1]
    assert wait_until(lambda: is_gone(pid))


@pytest.mark.parametrize("name", ["cuda-driver", "cuda", "hip"])
def test_gpu_runtimes_are_called_as_declared(mock, name):
    found = probe(BUILT_IN[name]._replace(libraries=(mock,)))
    assert found.zero_size == CONTRACTS[name].request.zero_size == found.expected
    assert found.alignment == 64


def test_mlir_wrappers(mock, monkeypatch):
    (found,) = command("--library", mock)
    assert (found["function"], found["zero_size"]) == ("mgpuMemAlloc", "null")
    monkeypatch.setenv("MOCK_OLD_WRAPPER", "1")
    (found,) = command("mgpu", "--library", mock)
    assert (found["name"], found["zero_size"], found["policy"]) == ("mgpu", "error", "promote")


def test_a_library_in_the_current_directory(mock):
    path = pathlib.Path(mock)
    arguments = ["--library", path.name, "--alloc=mine", "--free=cudaFree", "--convention=status"]
    (found,) = command(*arguments, cwd=path.parent)
    assert (found["name"], found["detail"]) == (path.name, "mine gave status 22")


def test_every_built_in_is_measured_or_explained():
    text = run(MEMREF_CHECK, "probe").stdout
    assert all(f"\n{name} " in text or f"{name} was not probed" in text for name in BUILT_IN)


@pytest.mark.parametrize(
    ("alloc", "reason"),
    [
        ("absent", "undefined symbol: absent"),
        ("always_null", "null for 1 byte"),
        ("always_crashing", "starting it killed the process"),
    ],
)
def test_a_broken_allocator_is_no_measurement(mock, alloc, reason):
    with pytest.raises(UnavailableError, match=reason):
        measure(mock, alloc)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nosuch"], "unknown allocator 'nosuch'"),
        (["--alloc=a"], "need --library"),
        (["--library=x", "--alloc=a"], "go together"),
        (["libc", "--timeout=nan"], "the timeout must be"),
    ],
)
def test_bad_usage(arguments, message):
    assert message in run(MEMREF_CHECK, "probe", *arguments, status=2).stderr
