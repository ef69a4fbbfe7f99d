"""Sums of squares from Moré, Garbow and Hillstrom (1981), "Testing unconstrained optimization
software": each name's residuals and standard start. Jacobians come from complex steps."""

import numpy as np
from numpy import arange, array, cos, exp, ones, sin, sqrt

BARD = array([14, 18, 22, 25, 29, 32, 35, 39, 37, 58, 73, 96, 134, 210, 439]) / 100
GAUSSIAN = array([9, 44, 175, 540, 1295, 2420, 3521, 3989, 3521, 2420, 1295, 540, 175, 44, 9]) / 1e4
MEYER = [34780, 28610, 23650, 19630, 16370, 13720, 11540, 9744]
MEYER += [8261, 7030, 6005, 5147, 4427, 3820, 3307, 2872]
KOWALIK_Y = array([1957, 1947, 1735, 1600, 844, 627, 456, 342, 323, 235, 246]) / 1e4
KOWALIK_U = array([4, 2, 1, 0.5, 0.25, 0.167, 0.125, 0.1, 0.0833, 0.0714, 0.0625])


def rosenbrock(x):
    return np.r_[10 * (x[1::2] - x[::2] ** 2), 1 - x[::2]]


def freudenstein_roth(x):
    a, b = x
    return array([a - 13 + ((5 - b) * b - 2) * b, a - 29 + ((b + 1) * b - 14) * b])


def powell_badly_scaled(x):
    return array([1e4 * x[0] * x[1] - 1, exp(-x[0]) + exp(-x[1]) - 1.0001])


def brown_badly_scaled(x):
    return array([x[0] - 1e6, x[1] - 2e-6, x[0] * x[1] - 2])


def beale(x):
    return array([1.5, 2.25, 2.625]) - x[0] * (1 - x[1] ** arange(1, 4))


def jennrich_sampson(x):
    i = arange(1, 11)
    return 2 + 2 * i - exp(i * x[0]) - exp(i * x[1])


def helical_valley(x):
    turn = np.arctan(x[1] / x[0]) / (2 * np.pi) + (0.5 if x[0].real < 0 else 0)
    return array([10 * (x[2] - 10 * turn), 10 * (sqrt(x[0] ** 2 + x[1] ** 2) - 1), x[2]])


def bard(x):
    u = arange(1, 16)
    return BARD - x[0] - u / ((16 - u) * x[1] + np.minimum(u, 16 - u) * x[2])


def gaussian(x):
    return x[0] * exp(-x[1] * ((8 - arange(1, 16)) / 2 - x[2]) ** 2 / 2) - GAUSSIAN


def meyer(x):
    return x[0] * exp(x[1] / (45 + 5 * arange(1, 17) + x[2])) - MEYER


def box(x):
    t = arange(1, 11) / 10
    return exp(-t * x[0]) - exp(-t * x[1]) - x[2] * (exp(-t) - exp(-10 * t))


def powell_singular(x):
    a, b, c, d = x
    return array([a + 10 * b, sqrt(5) * (c - d), (b - 2 * c) ** 2, sqrt(10) * (a - d) ** 2])


def wood(x):
    a, b, c, d = x
    valleys = 10 * (b - a**2), 1 - a, sqrt(90) * (d - c**2), 1 - c
    return array([*valleys, sqrt(10) * (b + d - 2), (b - d) / sqrt(10)])


def kowalik_osborne(x):
    u = KOWALIK_U
    return KOWALIK_Y - x[0] * (u**2 + u * x[1]) / (u**2 + u * x[2] + x[3])


def brown_dennis(x):
    t = arange(1, 21) / 5
    return (x[0] + t * x[1] - exp(t)) ** 2 + (x[2] + x[3] * sin(t) - cos(t)) ** 2


def penalty_one(x):
    return np.r_[sqrt(1e-5) * (x - 1), x @ x - 0.25]


def variably_dimensioned(x):
    total = arange(1, len(x) + 1) @ (x - 1)
    return np.r_[x - 1, total, total**2]


def trigonometric(x):
    return len(x) - cos(x).sum() + arange(1, len(x) + 1) * (1 - cos(x)) - sin(x)


def brown_almost_linear(x):
    return np.r_[x[:-1] + x.sum() - len(x) - 1, x.prod() - 1]


def broyden_tridiagonal(x):
    return (3 - 2 * x) * x - np.r_[0, x[:-1]] - 2 * np.r_[x[1:], 0] + 1


def linear_full_rank(x):
    return np.r_[x, 0 * x] - x.sum() / len(x) - 1


STARTS = {
    rosenbrock: [-1.2, 1],
    freudenstein_roth: [0.5, -2],
    powell_badly_scaled: [0, 1],
    brown_badly_scaled: [1, 1],
    beale: [1, 1],
    jennrich_sampson: [0.3, 0.4],
    helical_valley: [-1, 0, 0],
    bard: [1, 1, 1],
    gaussian: [0.4, 1, 0],
    meyer: [0.02, 4000, 250],
    box: [0, 10, 20],
    powell_singular: [3, -1, 0, 1],
    wood: [-3, -1, -3, -1],
    kowalik_osborne: [0.25, 0.39, 0.415, 0.39],
    brown_dennis: [25, 5, -5, -1],
    penalty_one: arange(1, 5),
    variably_dimensioned: 1 - arange(1, 7) / 6,
    trigonometric: ones(5) / 5,
    brown_almost_linear: ones(5) / 2,
    broyden_tridiagonal: -ones(5),
    linear_full_rank: ones(4),
}


def jacobian(x, residuals):
    return array([residuals(x + 1e-40j * e).imag * 1e40 for e in np.eye(len(x))]).T


def sum_of_squares(x, residuals, factor=1.0):
    r = residuals(x)
    return factor * (r @ r), factor * 2 * r @ jacobian(x, residuals)
