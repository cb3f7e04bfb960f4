"""What one path through the branches says of another, wherever the two part."""

import pytest

from lowering import smt
from lowering.verify.machine.events import given, joined

DEPTH = 7


def steps(name):
    return tuple(smt.gt(smt.variable(f"{name}{n}", -9, 9), 0) for n in range(DEPTH))


@pytest.mark.parametrize("shared", range(DEPTH))
def test_only_the_steps_after_a_fork_are_in_question(shared):
    path, other = steps("a"), steps("b")
    rest = smt.all_of(*path[shared:])
    assert given(path, path[:shared]) == rest
    assert given(path[:shared], path) is True
    assert given(path, path[:shared] + other[shared:]) == rest
    assert given(path, (*path[:shared], other[shared], *path[shared + 1 :])) == rest
    assert given(path, (*path[:shared], smt.negate(path[shared]), *path[shared + 1 :])) is False


@pytest.mark.parametrize("shared", range(DEPTH))
def test_paths_join_where_they_part(shared):
    path, other = steps("a"), steps("b")
    either = smt.any_of(smt.all_of(*path[shared:]), smt.all_of(*other[shared:]))
    assert joined([path, path[:shared] + other[shared:]]) == (*path[:shared], either)
