import pytest

BACK_ENDS = ["cpu", "triton-interpreter", "sim:ascend910b", pytest.param("sim:ascend950", marks=pytest.mark.exhaustive)]


@pytest.fixture(params=BACK_ENDS)
def on(request):
    return request.param
