"""python -m docs.build_api: write docs/api.md from the docstrings."""

import inspect
from pathlib import Path

import holevo_sdp as hs

PAGE = Path(__file__).with_name("api.md")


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


def entry(name, item, level):
    if isinstance(item, hs.Family):
        item = getattr(item.function, "func", item.function)
    has_call = inspect.isfunction(item) or inspect.ismethod(item) or item in (hs.Model, hs.GaussianModel, hs.Family)
    text = inspect.getdoc(item)
    if not text:
        return
    summary, *details = text.split("\n\n")
    yield f"{'#' * level} `{name}{signature(item) if has_call else ''}`"
    yield summary
    yield from (
        f"```\n{part}\n```" if "\n    " in part or ">>>" in part or "\n---" in part else part for part in details
    )
    if inspect.isclass(item) and not issubclass(item, Exception) and item is not hs.bayes.BayesBound:
        for member in (member for member in dir(item) if not member.startswith("_")):
            if inspect.isroutine(value := getattr(item, member)) or isinstance(value, property):
                yield from entry(f"{name}.{member}", value, level + 1)


def text():
    sections = {f"`{module.__name__}`": public(module) for module in (hs, hs.bayes, hs.plot, hs.examples, hs.analytic)}
    parts = ["# API reference", "`make docs` builds this page from the docstrings."]
    for title, items in sections.items():
        parts += [f"## {title}", *(part for name, item in items.items() for part in entry(name, item, 3))]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(text(), encoding="utf-8")
