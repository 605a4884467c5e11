"""Calls by address, through which one compiled driver runs every kernel."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

VALID, INVALID, RAISED = range(3)


@intrinsic
def call_at(typing: Any, address: Any, result: Any, arguments: Any) -> Any:
    """Calls a C function that takes a tuple's numbers, and returns the type `result`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        numbers = cgutils.unpack_tuple(builder, args[2])
        function = ir.FunctionType(context.get_value_type(signature.return_type), [each.type for each in numbers])
        return builder.call(builder.inttoptr(args[0], function.as_pointer()), numbers)

    return result.instance_type(types.intp, result, arguments), generate


@intrinsic
def bind(typing: Any, task: Any, operands: Any) -> Any:
    """The addresses of a C function and of its `operands`, which are valid until the calling function returns.

    `function(first, last, operands)` calls `task(first, last, *operands)`, and gives VALID, INVALID or RAISED.
    """
    called = typing.resolve_function_type(task, (types.intp, types.intp, *operands), {})
    compiled = task.dispatcher.overloads[called.args]

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word, stored = cgutils.intp_t, cgutils.alloca_once_value(builder, args[1])
        name = builder.module.get_unique_name("bound")
        function = ir.Function(builder.module, ir.FunctionType(word, [word] * 3), name)
        function.linkage = "internal"
        body, (first, last, address) = ir.IRBuilder(function.append_basic_block()), function.args
        loaded = cgutils.unpack_tuple(body, body.load(body.inttoptr(address, stored.type)))
        context.add_linking_libs([compiled.library])
        status, valid = context.call_internal_no_propagate(body, compiled.fndesc, called, [first, last, *loaded])
        body.ret(body.select(status.is_error, word(RAISED), body.select(valid, word(VALID), word(INVALID))))
        addresses = [builder.ptrtoint(pointer, word) for pointer in (function, stored)]
        return context.make_tuple(builder, signature.return_type, addresses)

    return types.UniTuple(types.intp, 2)(task, operands), generate
