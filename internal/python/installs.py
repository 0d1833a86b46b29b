# Prints, as JSON, what is installed for this interpreter that comes from the repository or the
# workspace, or that has the name of one of their projects. It imports none of it.
import sys

sys.path[:] = [entry for entry in sys.path if entry]  # The tree must not shadow what follows.

import ast, json, os, re
from urllib.parse import unquote, urlparse

repo, own = sys.argv[1], sys.argv[2].split()
workspace, real = os.getcwd(), os.path.realpath


def within(top, path):
    return (path + "/").startswith(top + "/")


def ours(path):
    return (within(workspace, path) or within(repo, path)) and not within(real(sys.prefix), path)


def read(*parts):
    try:
        with open(os.path.join(*parts), errors="replace") as f:
            return f.read()
    except OSError:
        return ""


def finder_roots(text):
    """Yields each directory from which a finder of setuptools takes a module under its own name."""
    for literal in re.findall(r"^MAPPING\b[^=]*= *(\{.*\})$", text, re.M):
        for module, path in ast.literal_eval(literal).items():
            tail = "/" + module.replace(".", "/")
            if path.endswith(tail):
                yield path[: -len(tail)]


def distribution(site_dir, entry):
    origin = json.loads(read(site_dir, entry, "direct_url.json") or "{}")
    url = urlparse(origin.get("url", ""))
    source = real(unquote(url.path)) if url.scheme == "file" and "dir_info" in origin else ""
    name = re.sub(r"[._]+", "-", entry.rsplit(".", 1)[0].split("-")[0]).lower()
    if name in own or source and ours(source):
        editable = bool(origin.get("dir_info", {}).get("editable"))
        yield {"name": name, "site": site_dir, "source": source, "editable": editable}


roots, distributions = [], []
for site_dir in dict.fromkeys(real(entry) for entry in sys.path if entry.endswith("-packages")):
    for entry in sorted(os.listdir(site_dir)) if os.access(site_dir, os.R_OK | os.X_OK) else []:
        try:
            if entry.endswith(".pth"):
                lines = [line.strip() for line in read(site_dir, entry).splitlines()]
                roots += [os.path.join(site_dir, l) for l in lines if l and not l.startswith(("#", "import "))]
            elif entry.startswith("__editable__") and entry.endswith("_finder.py"):
                roots += finder_roots(read(site_dir, entry))
            elif entry.endswith((".dist-info", ".egg-info")):
                distributions += distribution(site_dir, entry)
        except (ValueError, SyntaxError, AttributeError):
            pass  # One damaged install says nothing of the others.

roots = [root for root in dict.fromkeys(map(real, roots)) if ours(root)]
print("\n" + json.dumps({"interpreter": sys.executable, "roots": roots, "distributions": distributions}))
