"""The containers in an exported model's arguments and result, which the file describes as a tree.

A class that the file names is used only if the process already has it: nothing is imported.
"""

from __future__ import annotations

import collections
import enum
import json
import sys
from collections.abc import Mapping

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from typing import Any, NoReturn

    Make = Callable[[list[Any]], object]

_SEQUENCES = (list, tuple, collections.deque)
_FACTORIES = {each.__name__: each for each in (list, dict, set, tuple, int, float, str)}


class Fields(dict[object, object]):
    """Stands for a class such as a ModelOutput: it has keys, attributes and positions."""

    def __getattr__(self, name: str) -> object:
        if name not in self:
            raise AttributeError(f"the result has {list(self)}, but no {name!r}.")
        return self[name]

    def __missing__(self, key: object) -> object:
        if not isinstance(key, int):
            raise KeyError(key)
        return list(self.values())[key]


def _pytree() -> Any:
    return sys.modules.get("torch.utils._pytree")


def _registered_class(name: str) -> Any:
    return getattr(_pytree(), "SERIALIZED_TYPE_TO_PYTHON_TYPE", {}).get(name)


def _key(dumped: Any) -> Any:
    """JSON has a list for a tuple, and an object for a member of an enum."""
    if isinstance(dumped, list):
        return tuple(map(_key, dumped))
    if not isinstance(dumped, dict) or "__enum__" not in dumped:
        return dumped
    module, _, names = dumped["fqn"].partition(":")
    found: Any = sys.modules.get(module)
    for name in names.split("."):
        found = getattr(found, "__dict__", {}).get(name)
    members: Any = found.__members__ if isinstance(found, enum.EnumMeta) else {}
    return members.get(dumped["name"], dumped["name"])


def _plain_key(key: object) -> object:
    if isinstance(key, tuple):
        return tuple(map(_plain_key, key))
    return key.name if isinstance(key, enum.Enum) and not isinstance(key, int | str) else key


def _named_items(value: Any) -> Mapping[Any, object] | None:
    if isinstance(value, dict | Mapping):
        return value
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return dict(zip(value._fields, value, strict=True))
    if hasattr(value, "__dataclass_fields__"):
        import dataclasses

        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return None


def _describe(value: object) -> str:
    name = type(value).__name__
    if (items := _named_items(value)) is not None:
        return f"{name} with {list(items)}"
    if isinstance(value, _SEQUENCES):
        return f"{name} of length {len(value)}"
    return "None" if value is None else name


class Node:
    """A leaf, such as a tensor or a number, and the base of the containers."""

    size = 1  # in leaves

    def flatten(self, value: Any, leaves: list[object]) -> None:
        leaves.append(value)

    def build(self, leaves: Iterator[object]) -> object:
        return next(leaves)


LEAF = Node()


class Sequence(Node):
    """Its items go by position."""

    def __init__(self, path: str, children: list[Node], make: Make) -> None:
        self.path, self.children, self.make = path, children, make
        self.size = sum(child.size for child in children)

    def wanted(self) -> str:
        return f"a list or tuple of length {len(self.children)}"

    def refuse(self, value: object) -> NoReturn:
        raise TypeError(
            f'the argument "{self.path}" is {_describe(value)}, but the export took '
            f"{self.wanted()}."
        )

    def items_of(self, value: Any) -> Iterable[object]:
        if not isinstance(value, _SEQUENCES) or len(value) != len(self.children):
            self.refuse(value)
        return value

    def flatten(self, value: Any, leaves: list[object]) -> None:
        for child, item in zip(self.children, self.items_of(value), strict=True):
            child.flatten(item, leaves)

    def build(self, leaves: Iterator[object]) -> object:
        return self.make([child.build(leaves) for child in self.children])


class Dictionary(Sequence):
    """Its items go by key, in any order unless both it and the argument are an OrderedDict."""

    def __init__(
        self, path: str, children: list[Node], make: Make, keys: list[Any], is_ordered: bool
    ) -> None:
        super().__init__(path, children, make)
        self.keys, self.key_set, self.is_ordered = keys, set(keys), is_ordered

    def wanted(self) -> str:
        return f"the keys {self.keys}" + (", in that order" if self.is_ordered else "")

    def items_of(self, value: Any) -> Iterable[object]:
        if not isinstance(value, dict | Mapping):
            self.refuse(value)
        items, keys = value, self.keys
        if value.keys() != self.key_set:  # an enum's class may have been out of reach at load
            items = {_plain_key(key): item for key, item in value.items()}
            keys = list(map(_plain_key, keys))
            if len(value) != len(keys) or items.keys() != set(keys):
                self.refuse(value)
        if self.is_ordered and isinstance(value, collections.OrderedDict) and list(items) != keys:
            self.refuse(value)
        return [items[key] for key in keys]


class Record(Sequence):
    """A namedtuple, a dataclass or a ModelOutput. It takes whatever has those fields."""

    def __init__(self, path: str, children: list[Node], make: Make, fields: list[Any]) -> None:
        super().__init__(path, children, make)
        self.fields, self.field_set = fields, set(fields)

    def wanted(self) -> str:
        return f"the fields {self.fields}, and None in any other"

    def items_of(self, value: Any) -> Iterable[object]:
        items = _named_items(value)
        if items is None:
            return super().items_of(value)
        if items.keys() != self.field_set:
            given = {name for name in items if items[name] is not None or name in self.field_set}
            if given != self.field_set:
                self.refuse(value)
        return [items[name] for name in self.fields]


class Registered(Sequence):
    """A class that was registered with PyTorch, which has the functions that take it apart.

    Without those, `stand_in` takes and gives its items.
    """

    def __init__(self, stand_in: Sequence, name: str, context: object) -> None:
        super().__init__(stand_in.path, stand_in.children, self.rebuild)
        self.stand_in, self.name, self.context = stand_in, name, context

    def wanted(self) -> str:
        return f"a {self.name} of {len(self.children)} items with the context {self.context}"

    def items_of(self, value: Any) -> Iterable[object]:
        if type(value) is not _registered_class(self.name):
            return self.stand_in.items_of(value)
        items, context = _pytree().SUPPORTED_NODES[type(value)].flatten_fn(value)
        items = list(items)
        if dump := _pytree().SUPPORTED_SERIALIZED_TYPES[type(value)].to_dumpable_context:
            context = json.loads(json.dumps(dump(context)))
        else:
            context = json.dumps(context, cls=_pytree().EnumEncoder)
        if context != self.context or len(items) != len(self.children):
            raise TypeError(
                f'the argument "{self.path}" has {len(items)} items and the context {context}, '
                f"but the export took {self.wanted()}."
            )
        return list(items)

    def rebuild(self, items: list[Any]) -> object:
        kind = _registered_class(self.name)
        if kind is None:
            return self.stand_in.make(items)
        load = _pytree().SUPPORTED_SERIALIZED_TYPES[kind].from_dumpable_context
        try:
            context = (
                load(self.context) if load else json.loads(str(self.context), object_hook=_key)
            )
            return _pytree().SUPPORTED_NODES[kind].unflatten_fn(items, context)
        except Exception:  # its constructor takes only PyTorch's tensors
            return self.stand_in.make(items)


def _namedtuple_maker(name: str, fields: list[str], unset: Iterable[str] = ()) -> Make:
    kind: Any = _registered_class(name)
    if getattr(kind, "_fields", None) != tuple(fields):
        declare: Any = collections.namedtuple
        kind = declare("Result", fields, rename=True)
        kind.__name__ = kind.__qualname__ = name.rpartition(".")[2]
        for field in unset:
            if not hasattr(kind, field):
                setattr(kind, field, None)
    return lambda items: tuple.__new__(kind, items)


def _dataclass_maker(kind: Any, fields: list[str], unset: Iterable[str] = ()) -> Make:
    """It leaves __post_init__ out, which has run in the model and expects PyTorch's tensors."""

    def make(items: list[Any]) -> object:
        result = kind.__new__(kind)
        for field in unset:
            object.__setattr__(result, field, None)
        for field, item in zip(fields, items, strict=True):
            object.__setattr__(result, field, item)
            if isinstance(result, dict):
                result[field] = item
        return result

    return make


def _dictionary_maker(kind: Callable[..., object], keys: list[Any], *first: object) -> Make:
    return lambda items: kind(*first, zip(keys, items, strict=True))


def _are_names(dumped: object) -> bool:
    return isinstance(dumped, list) and all(isinstance(each, str) for each in dumped)


def _is_pair_of_names(dumped: object) -> bool:
    return isinstance(dumped, list) and len(dumped) == 2 and all(map(_are_names, dumped))


class TreeReader:
    """Reads the trees of torch.utils._pytree.treespec_dumps()."""

    def __init__(self, namedtuples: dict[str, Any]) -> None:
        self._namedtuples = namedtuples

    def read(self, tree: dict[str, Any], path: str) -> Node:
        name, context = tree.get("type"), tree.get("context")
        if name is None:
            return LEAF
        if name == "builtins.tuple":
            return self._sequence(tree, path, tuple)
        if name in ("builtins.list", "torch.fx.immutable_collections.immutable_list"):
            return self._sequence(tree, path, list)
        if name == "collections.deque":
            longest = json.loads(tree["context"])
            return self._sequence(tree, path, lambda items: collections.deque(items, longest))
        if name in ("builtins.dict", "torch.fx.immutable_collections.immutable_dict"):
            return self._dictionary(tree, path, json.loads(tree["context"]), dict)
        if name == "collections.OrderedDict":
            keys = json.loads(tree["context"])
            return self._dictionary(tree, path, keys, collections.OrderedDict)
        if name == "collections.defaultdict":
            parts = tree["context"]
            is_builtin = parts["default_factory_module"] == "builtins"
            factory = _FACTORIES.get(parts["default_factory_name"]) if is_builtin else None
            keys = parts["dict_context"]
            return self._dictionary(tree, path, keys, collections.defaultdict, factory)
        if name == "collections.namedtuple" and context in self._namedtuples:
            fields = self._namedtuples[tree["context"]]["field_names"]
            return self._record(tree, path, fields, _namedtuple_maker(tree["context"], fields))
        return self._other_class(tree, path)

    def _children(self, tree: dict[str, Any], paths: Iterable[str]) -> list[Node]:
        return [self.read(*each) for each in zip(tree["children_spec"], paths, strict=True)]

    def _sequence(self, tree: dict[str, Any], path: str, make: Make) -> Sequence:
        paths = (f"{path}[{index}]" for index in range(len(tree["children_spec"])))
        return Sequence(path, self._children(tree, paths), make)

    def _dictionary(
        self, tree: dict[str, Any], path: str, dumped: list[Any], kind: type, *first: object
    ) -> Dictionary:
        keys = list(map(_key, dumped))
        children = self._children(tree, (f"{path}[{key!r}]" for key in keys))
        make = _dictionary_maker(kind, keys, *first)
        return Dictionary(path, children, make, keys, kind is collections.OrderedDict)

    def _record(self, tree: dict[str, Any], path: str, fields: list[str], make: Make) -> Record:
        children = self._children(tree, (f"{path}.{field}" for field in fields))
        return Record(path, children, make, fields)

    def _other_class(self, tree: dict[str, Any], path: str) -> Node:
        name, context, count = tree["type"], tree.get("context"), len(tree["children_spec"])
        try:
            listed: Any = json.loads(context) if isinstance(context, str) else None
        except ValueError:
            listed = None  # each class keeps there what it likes
        kind = _registered_class(name)
        is_dataclass = hasattr(kind, "__dataclass_fields__")
        is_pair = _is_pair_of_names(listed)
        stand_in: Sequence
        if is_pair and len(listed[0]) == count:  # the fields that are set, and those that are None
            if is_dataclass:
                return self._record(tree, path, listed[0], _dataclass_maker(kind, *listed))
            stand_in = self._record(tree, path, listed[0], _namedtuple_maker(name, *listed))
        elif _are_names(listed) and len(listed) == count:
            if is_dataclass and issubclass(kind, dict):
                return self._record(tree, path, listed, _dataclass_maker(kind, listed))
            plain = Fields if kind is None else dict
            stand_in = self._record(tree, path, listed, _dictionary_maker(plain, listed))
        else:
            stand_in = self._sequence(tree, path, tuple)
        return Registered(stand_in, name, context)
