"""Builds GGUF files for the tests, sound or not."""

import struct

FORMATS = dict(zip([0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12], "BbHhIif?Qqd", strict=True))
U16, U32, I32, STRING, ARRAY = 2, 4, 5, 8, 9


def string(text):
    raw = text if isinstance(text, bytes) else text.encode(errors="surrogateescape")
    return struct.pack("<Q", len(raw)) + raw


def value(type_id, content):
    """An array's content is (element type, items)."""
    if type_id == STRING:
        return string(content)
    if type_id == ARRAY:
        element, items = content
        return struct.pack("<IQ", element, len(items)) + b"".join(value(element, x) for x in items)
    return struct.pack(f"<{FORMATS[type_id]}", content)


def entry(key, type_id, content):
    return string(key) + struct.pack("<I", type_id) + value(type_id, content)


def descriptor(name, type_id, shape, offset):
    layout = f"<I{len(shape)}QIQ"
    return string(name) + struct.pack(layout, len(shape), *shape[::-1], type_id, offset)


def header(tensors, entries, version=3):
    return b"GGUF" + struct.pack("<IQQ", version, tensors, entries)


def padded(data, alignment=32):
    return data + bytes(-len(data) % alignment)


def build(entries=(), tensors=(), alignment=32, version=3):
    """`tensors` holds (name, type id, shape, bytes). The last one is not padded."""
    if alignment != 32:
        entries = [*entries, entry("general.alignment", U32, alignment)]
    head, data = header(len(tensors), len(entries), version) + b"".join(entries), b""
    for name, type_id, shape, blocks in tensors:
        data = padded(data, alignment)
        head += descriptor(name, type_id, shape, len(data))
        data += blocks
    return padded(head, alignment) + data if tensors else head
