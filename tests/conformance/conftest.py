import pytest
from support.back_ends import TRITON

BACK_ENDS = ["cpu", *TRITON, "sim:ascend910b", pytest.param("sim:ascend950", marks=pytest.mark.exhaustive)]


@pytest.fixture(params=BACK_ENDS)
def on(request):
    return request.param
