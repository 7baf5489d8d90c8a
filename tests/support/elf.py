"""Small ELF files with the tables that a linker would write, and no code."""

import struct

_GLOBAL, _WEAK = 0x12, 0x22


def shared_object(*, needs=(), imports=(), weak=(), exports=(), strings=(), bits=64, order="<"):
    word = "Q" if bits == 64 else "I"
    names = bytearray(b"\0")

    def name(text):
        names.extend(text.encode() + b"\0")
        return len(names) - len(text) - 1

    def symbol(start, info, section):
        if bits == 64:
            return struct.pack(order + "IBBHQQ", start, info, 0, section, 0, 0)
        return struct.pack(order + "IIIBBH", start, 0, 0, info, 0, section)

    symbols = symbol(0, 0, 0)
    for group, info, section in ((imports, _GLOBAL, 0), (weak, _WEAK, 0), (exports, _GLOBAL, 4)):
        symbols += b"".join(symbol(name(x), info, section) for x in group)
    entries = [*((1, name(x)) for x in needs), (0, 0)]
    dynamic = b"".join(struct.pack(order + word * 2, *entry) for entry in entries)
    constants = b"".join(x.encode() + b"\0" for x in strings)

    header = struct.Struct(f"{order}16sHHI3{word}I6H")
    section = struct.Struct(f"{order}II4{word}II2{word}")
    body, table = b"", bytes(section.size)
    for kind, link, data in ((3, 0, names), (11, 1, symbols), (6, 1, dynamic), (1, 0, constants)):
        table += section.pack(0, kind, 2, 0, header.size + len(body), len(data), link, 0, 1, 0)
        body += data
    ident = b"\x7fELF" + bytes([bits // 32, 1 if order == "<" else 2, 1])
    start = header.size + len(body)
    fields = (ident, 3, 62, 1, 0, 0, start, 0, header.size, 0, 0, section.size, 5, 0)
    return header.pack(*fields) + body + table
