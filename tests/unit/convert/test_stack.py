"""The stack does not grow in loops, and what outlives a trip stays intact."""

import pytest
from support import native

TOP = """
func.func @size(%u: memref<*xi32>) -> index {
  %c0 = arith.constant 0 : index
  %size = memref.dim %u, %c0 : memref<*xi32>
  return %size : index
}
func.func @touch(%m: memref<?xi32>) { return }
"""
START = """
  %many = arith.constant 1000000 : index
  %buffer = memref.alloca() : memref<8xi32>
  %shape = memref.alloca(%n1) : memref<?xindex>
  memref.store %n8, %shape[%c0] : memref<?xindex>
"""
LOOPS = {
    "for": "scf.for %i = %c0 to %many step %c1 {{ {} }}",
    "nested": "scf.for %i = %c0 to %n2 step %c1 {{ scf.for %j = %c0 to %many step %c1 {{ scf.execute_region {{ {} scf.yield }} }} }}",
    "parallel": "scf.parallel (%i) = (%c0) to (%many) step (%c1) {{ {} }}",
    "forall": "scf.forall (%i) in (%many) {{ {} }}",
    "affine": "affine.for %i = 0 to 1000000 {{ {} }}",
    "while": """scf.while (%i = %c0) : (index) -> index {{
        %more = arith.cmpi slt, %i, %many : index
        scf.condition(%more) %i : index
      }} do {{ ^body(%j: index):
        {}
        %next = arith.addi %j, %c1 : index
        scf.yield %next : index
      }}""",
    "branches": """cf.br ^head(%c0 : index)
      ^head(%i: index):
        {}
        %next = arith.addi %i, %c1 : index
        %more = arith.cmpi slt, %next, %many : index
        cf.cond_br %more, ^head(%next : index), ^done
      ^done:""",
}
USE = "%size = func.call @size(%u) : (memref<*xi32>) -> index\n"
ALLOCA = "%t = memref.alloca(%n8) : memref<?xi32>\nfunc.call @touch(%t) : (memref<?xi32>) -> ()\n"
SPILLS = f"""
  %u = memref.cast %buffer : memref<8xi32> to memref<*xi32>
  {USE}
  memref.alloca_scope {{ {ALLOCA} }}
  %r = memref.reshape %buffer(%shape) : (memref<8xi32>, memref<?xindex>) -> memref<*xi32>
  %other = func.call @size(%r) : (memref<*xi32>) -> index
"""


@pytest.mark.parametrize("loop", LOOPS)
def test_a_million_trips_fit_the_stack(loop):
    # An alloca in scf.while or between branches lives until its function returns.
    body = SPILLS + ALLOCA * (loop not in ("while", "branches"))
    text = native.program(
        f"{START}{LOOPS[loop].format(body)}\nfunc.call @show(%n1) : (index) -> ()", TOP
    )
    assert native.printed(text) == [1]


def test_a_carried_descriptor_is_not_overwritten():
    body = f"""{START}
      %first = memref.cast %buffer : memref<8xi32> to memref<*xi32>
      %last = scf.for %i = %c1 to %n4 step %c1 iter_args(%u = %first) -> memref<*xi32> {{
        %part = memref.subview %buffer[0] [%i] [1] : memref<8xi32> to memref<?xi32, strided<[1]>>
        %next = memref.cast %part : memref<?xi32, strided<[1]>> to memref<*xi32>
        {USE}
        func.call @show(%size) : (index) -> ()
        scf.yield %next : memref<*xi32>
      }}
      cf.br ^head(%c5, %last : index, memref<*xi32>)
    ^head(%i: index, %u: memref<*xi32>):
      %part = memref.subview %buffer[0] [%i] [1] : memref<8xi32> to memref<?xi32, strided<[1]>>
      %next = memref.cast %part : memref<?xi32, strided<[1]>> to memref<*xi32>
      {USE}
      func.call @show(%size) : (index) -> ()
      %j = arith.addi %i, %c1 : index
      %more = arith.cmpi slt, %j, %n8 : index
      cf.cond_br %more, ^head(%j, %next : index, memref<*xi32>), ^done
    ^done:
    """
    assert native.printed(native.program(body, TOP)) == [8, 1, 2, 3, 5, 6]


def test_stored_descriptors_stay_apart():
    body = f"""{START}
      %table = memref.alloca() : memref<3xmemref<*xi32>>
      scf.for %i = %c0 to %n3 step %c1 {{
        %own = memref.alloca(%i) : memref<?xi32>
        %u = memref.cast %own : memref<?xi32> to memref<*xi32>
        memref.store %u, %table[%i] : memref<3xmemref<*xi32>>
      }}
      scf.for %i = %c0 to %n3 step %c1 {{
        %u = memref.load %table[%i] : memref<3xmemref<*xi32>>
        {USE}
        func.call @show(%size) : (index) -> ()
      }}
    """
    assert native.printed(native.program(body, TOP)) == [0, 1, 2]


def test_a_carried_alloca_keeps_its_contents():
    body = """
      %first = memref.alloca() : memref<index>
      memref.store %n7, %first[] : memref<index>
      %last = scf.for %i = %c0 to %n3 step %c1 iter_args(%old = %first) -> memref<index> {
        %new = memref.alloca() : memref<index>
        memref.store %i, %new[] : memref<index>
        %seen = memref.load %old[] : memref<index>
        func.call @show(%seen) : (index) -> ()
        %always = arith.cmpi slt, %i, %n8 : index
        %kept = scf.if %always -> memref<index> { scf.yield %new : memref<index> } else { scf.yield %old : memref<index> }
        scf.yield %kept : memref<index>
      }
    """
    assert native.printed(native.program(body)) == [7, 0, 1]


def test_a_descriptor_of_huge_rank_in_a_loop():
    body = """
      %rank = arith.constant 40 : index
      %buffer = memref.alloca() : memref<1xi32>
      %shape = memref.alloca(%rank) : memref<?xi8>
      %one = arith.constant 1 : i8
      linalg.fill ins(%one : i8) outs(%shape : memref<?xi8>)
      scf.for %i = %c0 to %n2 step %c1 {
        %u = memref.reshape %buffer(%shape) : (memref<1xi32>, memref<?xi8>) -> memref<*xi32>
        %moved = memref.memory_space_cast %u : memref<*xi32> to memref<*xi32, 1>
        %found = memref.rank %moved : memref<*xi32, 1>
        %end = arith.subi %rank, %c1 : index
        %size = memref.dim %moved, %end : memref<*xi32, 1>
        func.call @show(%found) : (index) -> ()
        func.call @show(%size) : (index) -> ()
      }
    """
    assert native.printed(native.program(body)) == [40, 1, 40, 1]


def test_a_store_that_is_written_before_its_definition_is_seen():
    body = f"""{START}
      %table = memref.alloca() : memref<3xmemref<*xi32>>
      cf.br ^define(%c0 : index)
    ^store:
      memref.store %next, %table[%i] : memref<3xmemref<*xi32>>
      %j = arith.addi %i, %c1 : index
      %more = arith.cmpi slt, %j, %n3 : index
      cf.cond_br %more, ^define(%j : index), ^done
    ^define(%i: index):
      %part = memref.subview %buffer[0] [%i] [1] : memref<8xi32> to memref<?xi32, strided<[1]>>
      %next = memref.cast %part : memref<?xi32, strided<[1]>> to memref<*xi32>
      cf.br ^store
    ^done:
      %u = memref.load %table[%n1] : memref<3xmemref<*xi32>>
      {USE}
      func.call @show(%size) : (index) -> ()
    """
    assert native.printed(native.program(body, TOP)) == [1]


def test_descriptors_that_calls_keep_or_return_stay_intact():
    top = f"""{TOP}
      memref.global "private" @kept : memref<3xmemref<*xi32>> = uninitialized
      func.func @keep(%u: memref<*xi32>, %i: index) {{
        %kept = memref.get_global @kept : memref<3xmemref<*xi32>>
        memref.store %u, %kept[%i] : memref<3xmemref<*xi32>>
        return
      }}
      func.func @make(%i: index) -> memref<*xi32> {{
        %m = memref.alloc(%i) : memref<?xi32>
        %u = memref.cast %m : memref<?xi32> to memref<*xi32>
        return %u : memref<*xi32>
      }}"""
    body = f"""
      %returned = memref.alloca() : memref<3xmemref<*xi32>>
      scf.for %i = %c0 to %n3 step %c1 {{
        %m = memref.alloc(%i) : memref<?xi32>
        %u = memref.cast %m : memref<?xi32> to memref<*xi32>
        func.call @keep(%u, %i) : (memref<*xi32>, index) -> ()
      }}
      scf.for %i = %c0 to %n3 step %c1 {{
        {ALLOCA}
        %u = func.call @make(%i) : (index) -> memref<*xi32>
        memref.store %u, %returned[%i] : memref<3xmemref<*xi32>>
      }}
      %kept = memref.get_global @kept : memref<3xmemref<*xi32>>
    """
    for table in ("%kept", "%returned"):
        body += f"""scf.for %i = %c0 to %n3 step %c1 {{
          %u = memref.load {table}[%i] : memref<3xmemref<*xi32>>
          {USE}
          func.call @show(%size) : (index) -> ()
        }}
        """
    assert native.printed(native.program(body, top)) == [0, 1, 2] * 2
