"""Looks up recorded calls (JSON on stdin, from test/cuda/check-kernels.ts) among libtensorflow's GPU kernels.

Fails if a call has no GPU kernel for its types, or one that keeps a float tensor on the host.
"""

import argparse
import ctypes
import json
import os
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypedDict

# Field numbers, from op_def.proto, kernel_def.proto and attr_value.proto in tensorflow/core/framework.
ITEMS = NAME = 1
OP_INPUTS, OP_OUTPUTS, OP_ATTRIBUTES = 2, 3, 4
ARGUMENT_TYPE, ARGUMENT_TYPE_ATTRIBUTE, ARGUMENT_COUNT_ATTRIBUTE = 3, 4, 5
ATTRIBUTE_KIND, ATTRIBUTE_DEFAULT = 2, 3
KERNEL_DEVICE, KERNEL_CONSTRAINTS, KERNEL_HOST_ARGUMENTS, KERNEL_LABEL = 2, 3, 4, 5
CONSTRAINT_ALLOWED, VALUE_LIST, VALUE_STRING, VALUE_TYPE = 2, 1, 2, 6

FLOAT, INT32 = 1, 3
TYPE_NAMES = {FLOAT: "float32", INT32: "int32", 9: "int64", 10: "bool"}

Message = dict[int, list[Any]]
Types = dict[bytes, int]


class Call(TypedDict):
    op: str
    inputs: list[int]
    attributes: dict[str, int]


class Buffer(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("length", ctypes.c_size_t))


def varint(first: int, rest: Iterator[int]) -> int:
    return first if first < 128 else first - 128 + 128 * varint(next(rest), rest)


def decode(data: bytes) -> Message:
    """A protocol buffer's fields by number. The libraries come without the schemas that a parser would need."""
    fields: Message = defaultdict(list)
    stream = iter(data)
    for byte in stream:
        number, wire_type = divmod(varint(byte, stream), 8)
        size = {1: 8, 5: 4}.get(wire_type) or varint(next(stream), stream)
        fields[number].append(size if wire_type == 0 else bytes(next(stream) for _ in range(size)))
    return fields


def children(message: Message, field: int) -> list[Message]:
    return [decode(data) for data in message[field]]


class TensorFlow:
    def __init__(self, folder: Path) -> None:
        os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
        self.library = ctypes.CDLL(str(folder.resolve() / "libtensorflow_cc.so.2"))
        self.library.TF_NewStatus.restype = ctypes.c_void_p
        self.ops = {op[NAME][0].decode(): op for op in self.list_from("TF_GetAllOpList")}

    def list_from(self, name: str, *arguments: object) -> list[Message]:
        function = getattr(self.library, name)
        function.restype = ctypes.POINTER(Buffer)
        buffer = function(*arguments).contents
        return children(decode(ctypes.string_at(buffer.data, buffer.length)), ITEMS)

    def gpu_kernels(self, op: str) -> list[Message]:
        """In TensorFlow's order: a DEFAULT kernel serves any device that has none of its own."""
        status = ctypes.c_void_p(self.library.TF_NewStatus())
        kernels = self.list_from("TF_GetRegisteredKernelsForOp", op.encode(), status)
        unlabelled = [kernel for kernel in kernels if not kernel[KERNEL_LABEL]]
        return [kernel for device in (b"GPU", b"DEFAULT") for kernel in unlabelled if kernel[KERNEL_DEVICE] == [device]]


def types_of(call: Call, op: Message) -> Types:
    """Each type attribute is the caller's, else that of its input, else the default."""
    types = {
        attribute[NAME][0]: default[VALUE_TYPE][0]
        for attribute in children(op, OP_ATTRIBUTES)
        for default in children(attribute, ATTRIBUTE_DEFAULT)
        if attribute[ATTRIBUTE_KIND] == [b"type"]
    }
    arguments, position = children(op, OP_INPUTS), 0
    for argument in arguments:
        types |= dict.fromkeys(argument[ARGUMENT_TYPE_ATTRIBUTE], call["inputs"][position])
        position += len(call["inputs"]) - len(arguments) + 1 if argument[ARGUMENT_COUNT_ATTRIBUTE] else 1
    return types | {name.encode(): value for name, value in call["attributes"].items()}


def accepts(kernel: Message, op: Message, types: Types) -> bool:
    """A kernel may also constrain a string attribute. No call sets one of those, so its default counts."""
    strings = {
        attribute[NAME][0]: value
        for attribute in children(op, OP_ATTRIBUTES)
        for default in children(attribute, ATTRIBUTE_DEFAULT)
        for value in default[VALUE_STRING]
    }
    return all(
        strings[name] in allowed[VALUE_STRING] if name in strings else types[name] in b"".join(allowed[VALUE_TYPE])
        for constraint in children(kernel, KERNEL_CONSTRAINTS)
        for name in constraint[NAME]
        for value in children(constraint, CONSTRAINT_ALLOWED)
        for allowed in children(value, VALUE_LIST)
    )


def verdict(op: Message, types: Types, kernels: list[Message]) -> str:
    kernel = next((kernel for kernel in kernels if accepts(kernel, op, types)), None)
    if kernel is None:
        return "FAILED: no GPU kernel"
    result = "ok"
    for argument in children(op, OP_INPUTS) + children(op, OP_OUTPUTS):
        [name] = argument[NAME]
        [data_type] = argument[ARGUMENT_TYPE] or [types[key] for key in argument[ARGUMENT_TYPE_ATTRIBUTE]]
        on_host = name in kernel[KERNEL_HOST_ARGUMENTS]
        if on_host and data_type == FLOAT:
            return f"FAILED: {name.decode()} is kept on the host"
        if not on_host and data_type == INT32:
            result += f", with {name.decode()} in the GPU's memory"
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds libtensorflow_cc.so.2 and libtensorflow_framework.so.2")
    tensorflow = TensorFlow(parser.parse_args().folder)
    verdicts: dict[str, str] = {}
    for call in json.load(sys.stdin):
        op = tensorflow.ops[call["op"]]
        types = types_of(call, op)
        settings = ", ".join(f"{name.decode()}={TYPE_NAMES[value]}" for name, value in sorted(types.items()))
        signature = f"{call['op']}({settings})"
        if signature not in verdicts:
            verdicts[signature] = verdict(op, types, tensorflow.gpu_kernels(call["op"]))
    for signature, text in sorted(verdicts.items()):
        print(f"{signature}: {text}")
    failures = sum(text.startswith("FAILED") for text in verdicts.values())
    print(f"{len(verdicts) - failures} of {len(verdicts)} kernels run on a GPU.")
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
