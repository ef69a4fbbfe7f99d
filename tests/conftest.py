import os
from pathlib import Path

import pytest
from hypothesis import settings

# Tests run side by side, and BLAS threads that fight for cores are many times slower than one.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture
def course():
    """The folder with the original course's two data files, which cannot be bundled."""
    folder = os.environ.get("DESCENTLAB_COURSE_DATA")
    if not folder:
        pytest.skip("DESCENTLAB_COURSE_DATA is not set")
    return Path(folder)
