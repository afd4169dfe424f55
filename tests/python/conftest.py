import os
import tempfile

import pytest

# Before the library is loaded, so that no test reads or fills the user's kernel cache.
_cache = tempfile.TemporaryDirectory(prefix="reprise-test-")
os.environ["REPRISE_CACHE_DIR"] = _cache.name
pytest.register_assert_rewrite("cuda_support", "matmul_support", "shape_support", "support")
pytest.register_assert_rewrite("records_support", "structs_support", "vectors_support")
pytest.register_assert_rewrite("interface_support")
# Inductor's trial builds of each instruction set take longer than a model does.
os.environ.setdefault("TORCHINDUCTOR_VEC_ISA_OK", "1")
os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", os.path.join(_cache.name, "inductor"))
os.environ.setdefault("TRITON_CACHE_DIR", os.path.join(_cache.name, "triton"))
