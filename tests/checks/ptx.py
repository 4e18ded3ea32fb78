"""Interprets the few PTX instructions that the kernels use, one thread at a time."""

import operator
import re
import struct

ARITHMETIC = {
    "mov": lambda a: a,
    "cvt": lambda a: a,
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "mad": lambda a, b, c: a * b + c,
    "fma": lambda a, b, c: a * b + c,
    "shr": operator.rshift,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "min": min,
}


def launch(ptx, kernel, memory, parameters, blocks, threads):
    """Addresses are offsets into `memory`, a bytearray."""
    names, body = re.search(rf"(?s)\.entry {kernel}\((.*?)\)\s*{{(.*?)}}", ptx).groups()
    program = [line.strip(" ;").replace(",", "").split() for line in body.splitlines() if line and ".reg" not in line]
    values = dict(zip(re.findall(r"p_\w+", names), parameters, strict=True))
    for block in range(blocks):
        for thread in range(threads):
            place = {"%ctaid.x": block, "%nctaid.x": blocks, "%tid.x": thread, "%ntid.x": threads}
            _run(program, {**values, **place}, memory)


def _run(program, registers, memory):
    def value(operand):
        if operand.startswith("["):
            return sum(map(value, operand.strip("[]").split("+")))
        return registers[operand] if operand[0] in "%p" else int(re.sub("^0[fd]0+$", "0", operand), 0)

    line = 0
    while (words := program[line]) != ["ret"]:
        line += 1
        if words[0].endswith(":") or (words[0].startswith("@") and not registers[words[0][1:]]):
            continue
        instruction, target, *sources = words[words[0].startswith("@") :]
        name, *modifiers = instruction.split(".")
        if name == "bra":
            line = program.index([f"{target}:"])
        elif name in ("st", "red"):
            layout, stored = {"32": "I", "64": "Q"}[instruction[-2:]], value(sources[0])
            if name == "red":
                stored = ARITHMETIC[modifiers[1]](struct.unpack_from(layout, memory, value(target))[0], stored)
            struct.pack_into(layout, memory, value(target), stored)
        else:
            registers[target] = _result(name, modifiers, [*map(value, sources)], memory)


def _result(name, modifiers, operands, memory):
    if name == "ld":
        return operands[0] if modifiers[0] == "param" else struct.unpack_from("Q", memory, operands[0])[0]
    if name == "setp":
        return getattr(operator, modifiers[0])(*operands)
    result, kind = ARITHMETIC[name](*operands), modifiers[-2 if name == "cvt" else -1]
    if kind.startswith("f"):
        layout = {"f32": "f", "f64": "d"}[kind]
        return struct.unpack(layout, struct.pack(layout, result))[0]
    return int(result) % 2 ** (64 if "wide" in modifiers else int(kind[1:]))
