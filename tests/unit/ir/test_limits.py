"""The nesting limit counts brackets as MLIR's lexer does."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import lowering
from lowering.ir import limits

NOISE = [
    b'"{{\\"{("',
    b'// ((( " {\n',
    b"->",
    b">=",
    b"<=",
    b'"\\\\"',
    b'"//"',
    b"()",
    b"<[x]>",
    b"\n",
    b" - 1 ",
]


@given(
    st.lists(st.sampled_from(NOISE), max_size=8),
    st.integers(-3, 3),
    st.sampled_from([b"{", b"(", b"[", b"<"]),
)
def test_only_real_brackets_count(noise, excess, bracket):
    depth = limits.MAX_NESTING + excess
    text = (b" ".join(noise) + bracket * 10) * 50 + bracket * (depth - 500)
    assert (limits.offset_past_nesting_limit(text) is not None) == (excess > 0)


def test_rank_limit():
    def allocation(rank):
        return f"func.func @f() {{ %0 = memref.alloca() : memref<{'1x' * rank}f32>\n return }}"

    assert "llvm.alloca" in lowering.lower(allocation(limits.MAX_RANK))
    with pytest.raises(lowering.Error, match="rank 257 is over the limit of 256"):
        lowering.lower(allocation(limits.MAX_RANK + 1))
