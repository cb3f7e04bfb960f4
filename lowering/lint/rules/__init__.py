"""One rule a file."""

from lowering.lint.rules import (
    empty_access,
    empty_pointer_identity,
    size_overflow,
    stack_growth,
    zero_grid,
    zero_size_allocation,
)

ALL = {
    module.RULE.name: module.RULE
    for module in (
        empty_access,
        size_overflow,
        zero_size_allocation,
        empty_pointer_identity,
        zero_grid,
        stack_growth,
    )
}
