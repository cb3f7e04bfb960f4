"""GPU tokens as the streams of MLIR's runtime wrappers.

MLIR's lowering of `gpu.wait` tells a stream from an event by the op that defines it, and so
cannot finish what we start. Where a function has device memory ops, we lower its waits too.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Sequence

from mlir import ir

from lowering.convert import functions
from lowering.convert.builder import CAST
from lowering.convert.rewriter import Lowered, Rewriter
from lowering.convert.rules.registry import lowers
from lowering.convert.scopes import block_of


def _runtime(b: Rewriter, name: str, *handles: ir.Value) -> ir.Value:
    pointer = b.types.generic_pointer
    result = pointer if name.endswith("Create") else None
    function = functions.external(b, f"mgpu{name}", [pointer] * len(handles), result)
    return functions.call(b, function, *handles)


def _is_token(value: ir.Value) -> bool:
    return str(value.type) == "!gpu.async.token"


def split_operands(op: ir.Operation) -> tuple[list[ir.Value], list[ir.Value]]:
    """The tokens that an op waits for, and its other operands."""
    operands = list(op.operands)
    count = sum(map(_is_token, operands))
    return operands[:count], operands[count:]


def _is_async(op: ir.Operation) -> bool:
    return any(map(_is_token, op.results))


def _definer(token: ir.Value) -> str:
    owner = token.owner
    return str((owner.owner if isinstance(owner, ir.Block) else owner).operation.name)


def _is_event(token: ir.Value) -> bool:
    """By MLIR's convention, a token leaves an async region as an event."""
    return _definer(token).startswith("async.")


def has_plain_tokens(wait: ir.Operation) -> bool:
    return all(_definer(token).startswith(("gpu.", "async.")) for token in wait.operands)


def _handle(b: Rewriter, token: ir.Value) -> ir.Value:
    if token not in b.lowered:
        b.lowered[token] = b.cast_once(token, b.types.generic_pointer)
    return b.lowered[token]


def _join(op: ir.Operation, b: Rewriter, tokens: Sequence[ir.Value]) -> ir.Value:
    """A new stream that starts after `tokens`."""
    stream = _runtime(b, "StreamCreate")
    for token in dict.fromkeys(tokens):
        event = handle = _handle(b, token)
        if not _is_event(token):
            event = _runtime(b, "EventCreate")
            _runtime(b, "EventRecord", event, handle)
        _runtime(b, "StreamWaitEvent", stream, event)
        if event is not handle or _is_last_use(op, b, token):
            _runtime(b, "EventDestroy", event)
    return stream


@contextlib.contextmanager
def stream_for(op: ir.Operation, b: Rewriter, results: list[Lowered]) -> Iterator[ir.Value]:
    """The stream that an op runs on. An async op's token is then added to `results`."""
    tokens, _ = split_operands(op)
    is_async = _is_async(op)
    continues = is_async and len(tokens) == 1 and not _is_event(tokens[0])
    stream = _handle(b, tokens[0]) if continues else _join(op, b, tokens)
    yield stream
    if is_async:
        results.append(stream)
    else:
        _runtime(b, "StreamSynchronize", stream)
        _runtime(b, "StreamDestroy", stream)


@lowers("gpu.wait")
def wait(op: ir.Operation, b: Rewriter) -> list[Lowered]:
    tokens = list(op.operands)
    if _is_async(op):
        return [_join(op, b, tokens)]
    for token in {_origin(token): token for token in tokens}.values():
        kind = "Event" if _is_event(token) else "Stream"
        _runtime(b, f"{kind}Synchronize", _handle(b, token))
        if _is_last_use(op, b, _origin(token)):
            _runtime(b, f"{kind}Destroy", _handle(b, token))
    return []


def _continued_token(op: ir.Operation) -> ir.Value | None:
    """The token whose stream an async op runs on, if it does not start its own."""
    if not op.name.startswith("gpu.") or op.name == "gpu.wait":
        return None
    tokens, _ = split_operands(op)
    return tokens[0] if len(tokens) == 1 and not _is_event(tokens[0]) else None


def _origin(token: ir.Value) -> ir.Value:
    """The first token on the same stream."""
    while not isinstance(token.owner, ir.Block):
        earlier = _continued_token(token.owner.operation)
        if earlier is None:
            break
        token = earlier
    return token


def _is_last_use(wait: ir.Operation, b: Rewriter, origin: ir.Value) -> bool:
    """Whether a stream or event is sure to be unused after `wait`. A leak is the lesser harm."""
    owner = origin.owner
    if (owner if isinstance(owner, ir.Block) else block_of(owner)) != block_of(wait):
        return False
    if not _is_event(origin) and (isinstance(owner, ir.Block) or owner not in b.gpu_order):
        # It came through control flow or a call, so it may have other names.
        return False
    pending = [origin]
    while pending:
        for use in pending.pop().uses:
            user = use.owner.operation
            if user.name == CAST:
                continue
            if b.gpu_order.get(user, math.inf) > b.gpu_order[wait]:
                return False
            if _continued_token(user) is not None:
                pending += filter(_is_token, user.results)
    return True
