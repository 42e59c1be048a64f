"""What the manual points at exists: links, anchors, source paths and the functions of the architecture's walk."""
import re
import unittest

from support import SOURCE, main

PAGES = {page: page.read_text(encoding="utf-8") for page in [SOURCE / "README.md", *SOURCE.glob("docs/**/*.md")]}
FOLDERS = ("api", "cl", "cmake", "components", "docs", "src", "test", "tl", "tools", ".ci")
SOURCE_PATH = re.compile(rf"(?<![\w/.<$-])(?:{'|'.join(map(re.escape, FOLDERS))})/[\w./*-]*[\w*]")
CODE = [path for folder in FOLDERS for path in (SOURCE / folder).rglob("*")
        if path.is_file() and folder != "docs" and path.suffix != ".pyc" and path.name != "manual_test.py"]


def prose(text):
    return re.sub(r"^ *```.*?^ *```", "", text, flags=re.MULTILINE | re.DOTALL)


def anchors(text):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(text), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for link in re.findall(r"\]\(([^)\s]+)\)", prose(PAGES[page])):
        name, _, anchor = link.partition("#")
        if "://" not in link:
            yield link, (page.parent / name).resolve() if name else page, anchor


class Manual(unittest.TestCase):
    maxDiff = None

    def test_the_patterns(self):
        self.assertEqual(anchors("## Any MPI: lib_mpi.so\n```\n# comment\n```\n"), {"any-mpi-lib_mpiso"})
        self.assertEqual(SOURCE_PATH.findall("`src/a.c`, tl/shm. <ucc/api/ucc.h> .ci/run lib/cmake/ucc"),
                         ["src/a.c", "tl/shm", ".ci/run"])

    def test_links_and_anchors_exist(self):
        self.assertEqual([(page.name, link) for page in PAGES for link, file, anchor in links(page)
                          if not file.exists() or (anchor and anchor not in anchors(PAGES.get(file, "")))], [])

    def test_every_page_is_linked_from_another(self):
        linked = {file for page in PAGES for _, file, _ in links(page) if file != page}
        self.assertEqual(set(PAGES) - linked - {SOURCE / "README.md"}, set())

    def test_source_paths_exist(self):
        self.assertEqual([(page.name, path) for page, text in PAGES.items()
                          for path in SOURCE_PATH.findall(re.sub(r"\]\(.*?\)", "", text))
                          if not any(SOURCE.glob(path))], [])

    def test_pages_that_the_code_names_exist(self):
        self.assertEqual([(file.name, page) for file in CODE
                          for page in re.findall(r"\bdocs/[\w/-]+\.md", file.read_text(errors="replace"))
                          if SOURCE / page not in PAGES], [])

    def test_the_architecture_names_real_functions(self):
        named = set(re.findall(r"`(?:struct (?=\w)|(?=\w+_))(\w+)`", PAGES[SOURCE / "docs/architecture.md"]))
        self.assertIn("executor_start", named)
        code = "\n".join(file.read_text() for file in CODE if file.suffix in (".c", ".h"))
        self.assertEqual(named - set(re.findall(r"\w+", code)), set())


if __name__ == "__main__":
    main()
