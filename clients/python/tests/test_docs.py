import re

from support import CHECKOUT, run_python


def examples(page):
    blocks = re.findall(r"^```python\n(.*?)^```", (CHECKOUT / page).read_text("utf-8"), re.S | re.M)
    assert blocks, f"{page} has no Python example"
    return blocks


def test_the_manuals_examples_run_one_after_another(site):
    run_python("\n".join(examples("docs/python.md")), cwd=site.folder)


def test_the_readmes_examples_run(site):
    run_python("\n".join(examples("README.md")), cwd=site.folder)
    assert (site.folder / "evenkeel.db").is_file()
