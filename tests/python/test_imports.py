import ast
import graphlib
import unittest
from pathlib import Path

import grove


class ImportsTest(unittest.TestCase):
    def test_no_module_imports_one_that_imports_it(self):
        imports = {f"grove.{path.stem}": [node.module for node in ast.walk(ast.parse(
                       path.read_text())) if isinstance(node, ast.ImportFrom)]
                   for path in Path(grove.__file__).parent.glob("*.py")}
        order = list(graphlib.TopologicalSorter(imports).static_order())
        self.assertLess(order.index("grove._action"), order.index("grove._execution"))
