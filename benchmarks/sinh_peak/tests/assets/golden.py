import numpy as np


def sinh_peak(x):
    return np.sinh(x), x.max().reshape(1)
