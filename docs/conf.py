"""Sphinx's settings. `make docs` gives it the whole checkout, so links work as they do there."""

import shutil
import sys
from pathlib import Path

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx

ROOT = Path(__file__).parent.parent
sys.path.insert(0, str(ROOT))

# The sidebar. A page that is missing from it is a warning.
CONTENTS = {
    "Start": "getting-started coming-from",
    "Guides": "arrays expressions order grouping inputs files devices interop dask",
    "Reference": "api accuracy errors performance",
    "Internals": "architecture algorithms labs building ../CONTRIBUTING",
}
NOT_CONSTRUCTED = {"pygpuprim.Predicate", "pygpuprim.records.Config"}  # functions return these

project = html_title = "pygpuprim"
root_doc = "README"
include_patterns = ["README.md", "CONTRIBUTING.md", "docs/*.md", "docs/generated/*"]
templates_path = [str(ROOT / "docs/templates")]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]

myst_heading_anchors = 3
napoleon_google_docstring = False
napoleon_use_rtype = False
# Every name under "See Also" must exist. Types are mostly other projects', and have no page here.
nitpicky = True
nitpick_ignore_regex = [("py:(class|exc|data)", ".*"), ("py:obj", r"numpy\..*")]
default_role = "literal"
autodoc_member_order = "bysource"
autodoc_typehints = "none"

html_theme = "furo"
html_copy_source = False
html_show_copyright = False


def add_contents(app: Sphinx, page: str, source: list[str]) -> None:
    """To the README, which thus stays plain Markdown."""
    if page == root_doc:
        for caption, pages in CONTENTS.items():
            entries = "".join(f"docs/{name}\n" for name in pages.split())
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{entries}```\n"


def unlink_folders(app: Sphinx, tree: nodes.document) -> None:
    """The site has no page for a folder. A link to one that does not exist is still a warning."""
    here = Path(tree["source"]).parent
    for link in list(tree.findall(addnodes.pending_xref)):
        if link["reftype"] == "myst" and (here / link["reftarget"]).is_dir():
            link.replace_self(link.children)


def skip_fields(app: Sphinx, what: str, name: str, member: object, *_: object) -> bool | None:
    """Those of a named tuple, whose own docstring describes them."""
    return True if (member.__doc__ or "").startswith("Alias for field number") else None


def tidy_signature(
    app: Sphinx, what: str, name: str, thing: object, options: object, signature: str | None, _: str
) -> tuple[str, None] | None:
    if name in NOT_CONSTRUCTED:
        return "", None
    return (signature.replace("<object object>", "..."), None) if signature else None


def add_front_page(app: Sphinx, error: Exception | None) -> None:
    if error is None and app.builder.format == "html":
        shutil.copy(app.outdir / "README.html", app.outdir / "index.html")


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_contents)
    app.connect("doctree-read", unlink_folders)
    app.connect("autodoc-skip-member", skip_fields)
    app.connect("autodoc-process-signature", tidy_signature)
    app.connect("build-finished", add_front_page)
