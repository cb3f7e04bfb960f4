"""Printing in a fork, beside other work."""

import os
import tempfile

import pytest
from mlir import ir

from lowering.ir import bindings, printing


@pytest.fixture
def module(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    yield ir.Module.parse("func.func private @f()", bindings.make_context(threads=False))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("style", [printing.Style(), printing.Style(True, True, True)])
def test_same_text_and_the_work_is_done_here(module, style):
    done = []
    text = printing.render_during(lambda: done.append(os.getpid()), module.operation, style)
    assert (text, done) == (printing.render(module.operation, style), [os.getpid()])


def test_an_error_of_the_work_is_raised(module):
    with pytest.raises(ZeroDivisionError):
        printing.render_during(lambda: 1 / 0, module.operation, printing.Style())


def test_a_fork_that_dies_gives_no_text(module, monkeypatch):
    def print_half(op, path, **_):
        with open(path, "w") as file:
            file.write("module {")
        os._exit(1)

    monkeypatch.setattr(bindings, "print_to_path", print_half)
    assert printing.render_during(lambda: None, module.operation, printing.Style()) is None
