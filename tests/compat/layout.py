"""Reads the layouts, numbers and functions of the C headers from the compiler's debugging data."""

import re
import subprocess
from dataclasses import dataclass, field

from elftools.elf.elffile import ELFFile

# Arrays of these, and structs that hold them, cross the boundary.
NEVER_GROW = {"oy_device", "oy_dtype", "oy_random_place", "oy_thread_keys", "oy_value"}
SUFFIXES = {"DW_TAG_pointer_type": "*", "DW_TAG_const_type": " const"}


@dataclass
class Struct:
    size: int
    fields: dict  # for each name, its offset, its type and its size


@dataclass
class Layout:
    structs: dict = field(default_factory=dict)
    names: dict = field(default_factory=dict)  # what each of the other names stands for
    functions: set = field(default_factory=set)  # those that the library exports


def value_of(entry, attribute, default=None):
    found = entry.attributes.get(f"DW_AT_{attribute}")
    value = default if found is None else found.value
    return value.decode() if isinstance(value, bytes) else value


def type_of(entry):
    return entry.get_DIE_from_attribute("DW_AT_type") if "DW_AT_type" in entry.attributes else None


def spelt(kind):
    if kind is None:
        return "void"
    inner = type_of(kind)
    if kind.tag in SUFFIXES:
        return spelt(inner) + SUFFIXES[kind.tag]
    if kind.tag == "DW_TAG_array_type":
        return f"{spelt(inner)}[{value_of(next(kind.iter_children()), 'upper_bound') + 1}]"
    if kind.tag == "DW_TAG_subroutine_type":
        return f"{spelt(inner)}({', '.join(spelt(type_of(each)) for each in kind.iter_children())})"
    return value_of(kind, "name")


def size_of(kind):
    if kind.tag == "DW_TAG_array_type":
        return size_of(type_of(kind)) * (value_of(next(kind.iter_children()), "upper_bound") + 1)
    return value_of(kind, "byte_size") or size_of(type_of(kind))


def fields_of(struct, start=0):
    for member in struct.iter_children():
        offset, kind = start + value_of(member, "data_member_location", 0), type_of(member)
        if name := value_of(member, "name"):
            yield name, (offset, spelt(kind), size_of(kind))
        else:
            yield from fields_of(kind, offset)


def read(folders, scratch):
    headers = sorted(each for folder in folders for each in folder.glob("opyard/*.h"))
    text = "".join(each.read_text() for each in headers)
    layout = Layout(functions=set(re.findall(r"^OY_EXPORT [^(]*?(\w+)\(", text, re.M)))
    inline = set(re.findall(r"static inline [^(]*?(\w+)\(", text))
    source = "".join(f'#include "{each}"\n' for each in headers) + "".join(
        f"typedef __typeof__({name}) function_{name};\n" for name in layout.functions | inline
    )

    def compile_with(*options):
        command = ["gcc", *(f"-I{each}" for each in folders), *options, "-xc", "-"]
        return subprocess.run(command, input=source, text=True, check=True, stdout=subprocess.PIPE)

    macros = compile_with("-E", "-dM").stdout
    for name, parameters, body in re.findall(r"^#define (OY_\w+|oy_\w+)(\(?)(.*)", macros, re.M):
        layout.names[name] = "a macro" if parameters or name == "OY_ABI_MINOR" else body.strip()

    compile_with("-g", "-fno-eliminate-unused-debug-types", "-shared", "-o", scratch / "types.so")
    with (scratch / "types.so").open("rb") as file:
        for entry in next(ELFFile(file).get_dwarf_info().iter_CUs()).iter_DIEs():
            name = (value_of(entry, "name") or "").removeprefix("function_")
            if not name.lower().startswith("oy_"):
                continue
            if entry.tag == "DW_TAG_enumerator":
                layout.names[name] = value_of(entry, "const_value")
            elif entry.tag == "DW_TAG_typedef":
                layout.names[name] = spelt(type_of(entry))
            elif entry.tag == "DW_TAG_structure_type" and entry.has_children:
                layout.structs[name] = Struct(value_of(entry, "byte_size"), dict(fields_of(entry)))
    return layout


def struct_breaks(name, old, new):
    for member, was in old.fields.items():
        if new.fields.get(member) != was:
            yield f"{name}.{member} was {was}, and is {new.fields.get(member)}"
    if name in NEVER_GROW:
        if new.size != old.size:
            yield f"{name} had {old.size} bytes, and has {new.size}"
    elif "struct_size" in old.fields:
        # An older caller's padding holds anything.
        for member in new.fields.keys() - old.fields.keys():
            if new.fields[member][0] < old.size:
                yield f"{name}.{member} is new, but lies within the first {old.size} bytes"


def breaks(old, new):
    """Each way in which code that was compiled with `old` would misread `new`."""
    for name, was in old.names.items():
        if new.names.get(name) != was:
            yield f"{name} was {was}, and is {new.names.get(name)}"
    for name, struct in old.structs.items():
        yield from struct_breaks(name, struct, new.structs.get(name, Struct(0, {})))
