"""A folder of one's own in which to run the workflow. It gets the configs, and uses the installed rules."""

import os
import shlex
from contextlib import suppress
from pathlib import Path

from reale.errors import RealeError
from reale.files import digest, write_bytes

PACKAGE = Path(__file__).resolve().parent.parent
# A wheel holds the workflow inside the package. In a checkout, it is beside src/.
WORKFLOW = PACKAGE / "project" if (PACKAGE / "project").is_dir() else PACKAGE.parent.parent
SNAKEFILE = WORKFLOW / "Snakefile"
OWN_SNAKEFILE = """\
# The rules come with the installed package. Add your own below.
from reale.experiment.project import SNAKEFILE


include: SNAKEFILE
"""


def init(folder: str | Path) -> list[Path]:
    """Write what `snakemake` needs to run the benchmark in a folder, and list the new files. None is replaced."""
    copied = [*WORKFLOW.glob("config/*.yaml"), *WORKFLOW.glob("profiles/*/config.yaml")]
    files = {Path(folder, path.relative_to(WORKFLOW)): path.read_bytes() for path in sorted(copied)}
    files[Path(folder, "Snakefile")] = OWN_SNAKEFILE.encode()
    if changed := [path for path, content in files.items() if path.exists() and path.read_bytes() != content]:
        raise RealeError(f"{changed[0]} already exists, and differs. Choose another folder, or move it away")
    for path in (missing := [path for path in files if not path.exists()]):
        write_bytes(path, files[path])
    return missing


def job_imports(folder: Path) -> str:
    """PYTHONPATH for jobs, quoted for a rule's shell. The package is linked alone, or its neighbours would come too."""
    link = Path(".snakemake", f"reale-{digest(str(PACKAGE))}", "reale").absolute()
    link.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        link.symlink_to(PACKAGE)
    folders = [link.parent, folder / "src", folder, *filter(None, [os.getenv("PYTHONPATH")])]
    return shlex.quote(os.pathsep.join(map(str, folders))).replace("{", "{{").replace("}", "}}")
