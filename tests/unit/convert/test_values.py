"""What globals hold, what atomics compute and what reshapes read, at run time."""

import pytest
from support import native
from support.native import show

from lowering import Options
from lowering.ir import bindings


@pytest.mark.parametrize("width", [64, 32])
def test_globals_hold_their_values_in_any_layout(width):
    top, body, expected = "", "", []
    layouts = [
        "",
        ", strided<[1, 300], offset: 2>",
        ", strided<[-400, 2], offset: 400>",
        ", strided<[?, ?], offset: ?>",
    ]
    elements = ["i1", "i8", "i24", "i96", "f16", "f64", "index", "complex<f32>"]
    # MLIR prints more than a hundred elements as hexadecimal.
    variants = [(e, layout, n) for e in elements for layout in layouts for n in (2, 60)]
    for n, (element, layout, columns) in enumerate(variants):
        rows = [
            [(r * 61 + c) % (2 if element == "i1" else 97) for c in range(columns)]
            for r in range(2)
        ]
        form = "(1.0, {}.0)" if "complex" in element else "{}.0" if element[0] == "f" else "{}"
        literal = ", ".join(f"[{', '.join(map(form.format, row))}]" for row in rows)
        type = f"memref<2x{columns}x{element}{layout}>"
        top += f'memref.global "private" constant @g{n} : {type} = dense<[{literal}]>\n'
        part = (
            f"%v = complex.im %e : {element}\n{show('%v', 'f32')}"
            if "complex" in element
            else show("%e", element)
        )
        body += f"""
          %g{n} = memref.get_global @g{n} : {type}
          %end{n} = arith.constant {columns} : index
          scf.for %r = %c0 to %c2 step %c1 {{ scf.for %c = %c0 to %end{n} step %c1 {{
            %e = memref.load %g{n}[%r, %c] : {type}
            {part}
          }} }}
        """
        expected += rows[0] + rows[1]
    assert native.printed(native.program(body, top), Options(index_bitwidth=width)) == expected


def test_globals_of_rank_0_and_with_no_elements():
    top = """
      memref.global @empty : memref<3x0xf32> = dense<>
      memref.global @bare : memref<0xi8, strided<[5], offset: 2>> = uninitialized
      memref.global @flag : memref<i1> = dense<true>
      memref.global @shifted : memref<f64, strided<[], offset: 3>> = dense<-4.0>
      memref.global @pair : memref<complex<f64>> = dense<(2.0, 9.0)>
    """
    body = f"""
      %empty = memref.get_global @empty : memref<3x0xf32>
      %size = memref.dim %empty, %n1 : memref<3x0xf32>
      %flag = memref.get_global @flag : memref<i1>
      %bit = memref.load %flag[] : memref<i1>
      %shifted = memref.get_global @shifted : memref<f64, strided<[], offset: 3>>
      %real = memref.load %shifted[] : memref<f64, strided<[], offset: 3>>
      %pair = memref.get_global @pair : memref<complex<f64>>
      %both = memref.load %pair[] : memref<complex<f64>>
      %part = complex.im %both : complex<f64>
      {show("%size", "index")}{show("%bit", "i1")}{show("%real", "f64")}{show("%part", "f64")}
    """
    assert native.printed(native.program(body, top)) == [0, 1, -4, 9]


# What each kind makes of -6 and 3.
INTEGER_KINDS = {
    "addi": -3,
    "andi": 2,
    "assign": 3,
    "maxs": 3,
    "maxu": -6,
    "mins": -6,
    "minu": 3,
    "muli": -18,
    "ori": -5,
    "xori": -7,
}
FLOAT_KINDS = {
    "addf": -3,
    "assign": 3,
    "maximumf": 3,
    "maxnumf": 3,
    "minimumf": -6,
    "minnumf": -6,
    "mulf": -18,
}


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_atomics_store_the_new_value_and_return_the_old(level):
    body, expected = "", []
    for element in ["i7", "i8", "i24", "i64", "f32", "f64"]:
        kinds, point = (FLOAT_KINDS, ".0") if element[0] == "f" else (INTEGER_KINDS, "")
        type = f"memref<4x{element}, strided<[-1], offset: 3>>"
        updates = {
            f"memref.atomic_rmw {kind} %x, %m[%n2] : ({element}, {type}) -> {element}": new
            for kind, new in kinds.items()
        }
        generic = f"""memref.generic_atomic_rmw %m[%n2] : {type} {{ ^body(%current: {element}):
            %size = memref.dim %m, %n0 : {type}
            %is_four = arith.cmpi eq, %size, %n4 : index
            %less = arith.sub{element[0]} %current, %x : {element}
            %chosen = arith.select %is_four, %less, %x : {element}
            memref.atomic_yield %chosen : {element}
        }}"""
        for update, new in {**updates, generic: -9}.items():
            block = f"""scf.for %once = %c0 to %n1 step %c1 {{
              %m = memref.alloca() : {type}
              %start = arith.constant -6{point} : {element}
              %x = arith.constant 3{point} : {element}
              memref.store %start, %m[%c2] : {type}
              %old = {update}
              %new = memref.load %m[%c2] : {type}
              {show("%old", element)}{show("%new", element)}
            }}
            """
            if "xori" not in update or native.parses(native.program(block)):
                body += block
                expected += [-6, new]
    assert native.printed(native.program(body), level=level) == expected


@pytest.mark.parametrize("width", [64, 32])
def test_reshape_reads_sizes_of_any_width(width):
    body, expected = "%buffer = memref.alloca() : memref<6xi32>\n", []
    for element in ["i3", "i8", "i24", "i32", "i64", "i96", "index"]:
        shape, loose = (
            f"memref<2x{element}, strided<[3], offset: 1>>",
            f"memref<?x{element}, strided<[3], offset: 1>>",
        )
        body += f"""scf.execute_region {{
          %shape = memref.alloca() : {shape}
          %two = arith.constant 2 : {element}
          %three = arith.constant 3 : {element}
          memref.store %two, %shape[%c0] : {shape}
          memref.store %three, %shape[%c1] : {shape}
          %ranked = memref.reshape %buffer(%shape) : (memref<6xi32>, {shape}) -> memref<?x?xi32>
          %u = memref.cast %ranked : memref<?x?xi32> to memref<*xi32>
          func.call @describe(%u) : (memref<*xi32>) -> ()
          %loose = memref.cast %shape : {shape} to {loose}
          %unranked = memref.reshape %u(%loose) : (memref<*xi32>, {loose}) -> memref<*xi32>
          func.call @describe(%unranked) : (memref<*xi32>) -> ()
          scf.yield
        }}
        """
        expected += [0, 2, 3, 3, 1] * 2
    top = f"""func.func @describe(%u: memref<*xi32>) {{
      %m = memref.cast %u : memref<*xi32> to memref<?x?xi32, strided<[?, ?], offset: ?>>
      %base, %a, %b, %c, %d, %e = memref.extract_strided_metadata %m : memref<?x?xi32, strided<[?, ?], offset: ?>> -> memref<i32>, index, index, index, index, index
      {"".join(show(f"%{name}", "index") for name in "abcde")}
      return
    }}"""
    assert native.printed(native.program(body, top), Options(index_bitwidth=width)) == expected


@pytest.mark.skipif(bindings.VERSION < 22, reason="MLIR 19 has no distinct_objects")
def test_distinct_objects_may_be_views_of_one_buffer():
    low, high = "memref<4xi32, strided<[1]>>", "memref<4xi32, strided<[1], offset: 4>>"
    body = f"""
      %ones = memref.get_global @ones : memref<2xindex>
      %i = memref.load %ones[%c0] : memref<2xindex>
      %j = memref.load %ones[%c1] : memref<2xindex>
      %whole = memref.alloca() : memref<8xi32>
      %low = memref.subview %whole[0][4][1] : memref<8xi32> to {low}
      %high = memref.subview %whole[4][4][1] : memref<8xi32> to {high}
      %m, %other = memref.distinct_objects %low, %high : {low}, {high}
      %old = arith.constant 5 : i32
      %new = arith.constant 99 : i32
      memref.store %old, %m[%j] : {low}
      memref.store %new, %m[%i] : {low}
      %read = memref.load %m[%j] : {low}
      {show("%read", "i32")}
    """
    program = native.program(body, "memref.global @ones : memref<2xindex> = dense<1>")
    assert native.printed(program, level="-O2") == [99]
