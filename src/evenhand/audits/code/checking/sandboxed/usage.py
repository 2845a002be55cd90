"""How the code uses one input, or one part of an input."""

import ast
from collections.abc import Iterator
from typing import Literal

from evenhand.audits.code.checking.sandboxed.outline import Function

Hint = Literal[
    "number",
    "text",
    "flag",  # tested for truth
    "date",
    "moment",  # a date with a time of day
    "sequence",
    "keyed",  # x["a"]
    "dotted",  # x.a
    "dynamic",  # read under a key, or by a function, that the source does not show
    "mapping",  # its values are walked
    "called",
    "json",  # arrives as text, and is parsed
    "csv",  # likewise
    "key",  # names a field of another input
    "optional",  # its presence is tested
    "nullable",
    "kept",  # has a default that is not a plain value
    "boolean",  # annotated as such
    "decimal",  # likewise
]


class Usage:
    """A tree: a record has `children`, and a list has an `element`.

    Attributes:
        constants: The values it is compared with.
        lengths: The numbers that its length is compared with.
        reads: The expressions that yield it.
        idle: Those of them that only put it in a variable which nothing reads.
        repeated: Those that only return it under its own name.
        matched: It is compared with, or looked up in, what the caller chose; or it is that choice.
        aliases: The variables that it is assigned to.
        owner: Its class, if the piece defines that.
        arguments: The children that the class's constructor takes.
        assigned: What the class's own code stores in each attribute.
        home: The function in which it is a variable of its own name.
        separator: What it is split at, if it is text.
        suspected: A call showed it being read, where the source did not.
    """

    def __init__(self, name: str, parent: "Usage | None" = None) -> None:
        self.name, self.parent = name, parent
        self.children: dict[str, Usage] = {}
        self.positions: dict[int, Usage] = {}
        self.element: Usage | None = None
        self.hints: set[Hint] = set()
        self.constants: list[object] = []
        self.defaults: list[object] = []
        self.lengths: list[int] = []
        self.reads: list[ast.expr] = []
        self.idle: set[ast.expr] = set()
        self.repeated: set[ast.expr] = set()
        self.aliases: list[str] = []
        self.owner: ast.ClassDef | None = None
        self.arguments: list[str] = []
        self.assigned: dict[str, Usage | None] = {}
        self.home: Function | None = None
        self.date_format: str | None = None
        self.separator: str | None = None
        self.suspected = self.matched = False

    def child(self, name: str, hint: Hint | None = None) -> "Usage":
        if hint:
            self.hints.add(hint)
        if name not in self.children:
            self.children[name] = Usage(name, self)
        return self.children[name]

    def at(self, position: int) -> "Usage":
        if position not in self.positions:
            self.positions[position] = Usage("", self)
        return self.positions[position]

    def each(self) -> "Usage":
        self.element = self.element or Usage("", self)
        return self.element

    def absorb(self, other: "Usage") -> None:
        """Take up what is known of `other`, which has turned out to be the same thing."""
        self.hints |= other.hints
        self.constants += other.constants
        self.reads += other.reads
        self.aliases += other.aliases
        for name, child in other.children.items():
            self.child(name).absorb(child)
        for position, part in other.positions.items():
            self.at(position).absorb(part)
        if other.element:
            self.each().absorb(other.element)

    def ancestors(self) -> list["Usage"]:
        return [self.parent, *self.parent.ancestors()] if self.parent else []

    def parts(self) -> Iterator["Usage"]:
        yield self
        for part in (*self.children.values(), *self.positions.values(), self.element):
            if part:
                yield from part.parts()
