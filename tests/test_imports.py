"""import-linter checks the layers. This checks that no files import each other in a circle."""

import graphlib

import grimp


def test_no_files_import_each_other_in_a_circle():
    graph = grimp.build_graph("powerctl", cache_dir=None)  # with imports made only for types
    imports = {each: graph.find_modules_directly_imported_by(each) for each in graph.modules}
    order = list(graphlib.TopologicalSorter(imports).static_order())  # which raises on a circle
    assert order.index("powerctl.models.core.device") < order.index("powerctl.engine.emulator")
