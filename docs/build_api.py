"""python -m docs.build_api: write docs/api.md from the docstrings."""

import inspect
import re
import textwrap
from pathlib import Path

import holevo_sdp as hs

PAGE = Path(__file__).with_name("api.md")

HEADING = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)

# The sections whose entries are a line "name : type" or "type", and an indented description.
LISTS = {"Parameters", "Other Parameters", "Attributes", "Returns", "Yields", "Raises", "Warns", "See Also"}


def public(module):
    items = {name: item for name, item in vars(module).items() if not name.startswith("_") and callable(item)}
    names = getattr(module, "__all__", None) or [
        name for name, item in items.items() if getattr(item, "__module__", "") == module.__name__
    ]
    return {name: items[name] for name in names if name in items}


def signature(item):
    full = inspect.signature(item)
    bare = [part.replace(annotation=part.empty) for name, part in full.parameters.items() if name != "self"]
    return str(inspect.Signature(bare))


def sections(docstring):
    """The text under each numpy-style heading. What comes before the first has the title ""."""
    parts = ["", *HEADING.split(docstring)]
    return {title: body.strip("\n") for title, body in zip(parts[::2], parts[1::2], strict=True)}


def fields(body):
    """(names, type, description) for each entry of a section that is a list."""
    for head, description in re.findall(r"^(\S.*)((?:\n+ .*)*)", body, re.MULTILINE):
        names, _, kind = head.partition(" : ")
        yield names, kind, " ".join(description.split())


def escaped(prose):
    """Outside code spans, these characters belong to formulas and not to Markdown."""
    return re.sub(r"(`[^`]*`)|(\*|<(?![ =])|(?<!\w)_)", lambda match: match[1] or f"\\{match[2]}", prose)


def bullet(names, kind, description):
    return (
        f"- `{names}`" + (f" ({escaped(kind)})" if kind else "") + (f": {escaped(description)}" if description else "")
    )


def paragraph(part):
    if part.lstrip().startswith(">>>"):
        return f"```pycon\n{textwrap.dedent(part)}\n```"
    if part.startswith(" ") or "\n    " in part or "\n>>>" in part:
        return f"```\n{textwrap.dedent(part)}\n```"
    return escaped(part)


def markdown(docstring):
    for title, body in sections(docstring).items():
        if title:
            yield f"**{title}**"
        if title in LISTS:
            yield "\n".join(bullet(*field) for field in fields(body))
        else:
            yield from map(paragraph, body.split("\n\n"))


def entry(name, item, level):
    family = item if isinstance(item, hs.Family) else None
    if family:
        item = getattr(item.function, "func", item.function)
    has_call = inspect.isfunction(item) or inspect.ismethod(item) or item in (hs.Model, hs.GaussianModel, hs.Family)
    text = inspect.getdoc(item)
    if not text:
        return
    yield f"{'#' * level} `{name}{signature(item) if has_call else ''}`"
    if family:
        yield f"A `Family` in {', '.join(f'`{parameter}`' for parameter in family.parameters)}."
    yield from markdown(text)
    if inspect.isclass(item) and not issubclass(item, Exception) and item is not hs.bayes.BayesBound:
        for member in (member for member in dir(item) if member == "__call__" or not member.startswith("_")):
            if inspect.isroutine(value := getattr(item, member)) or isinstance(value, property):
                yield from entry(f"{name}.{member}", value, level + 1)


def text():
    parts = ["# API reference", "`make docs` builds this page from the docstrings."]
    for module in (hs, hs.bayes, hs.plot, hs.examples, hs.analytic):
        parts += [f"## `{module.__name__}`", *markdown(inspect.getdoc(module))]
        parts += [part for name, item in public(module).items() for part in entry(name, item, 3)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(text(), encoding="utf-8")
