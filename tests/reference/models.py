"""A Gaussian process and the expected joint improvement, straight from their definitions."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal, norm


def kernel(settings, first, second):
    (matern, linear, squared, product, _), lengths = np.exp(settings[:5]), np.exp(settings[5:])
    reach, dots = np.sqrt(5) * cdist(first / lengths, second / lengths), first @ second.T
    trend = linear * dots + squared * first**2 @ second.T**2 + product * dots**2 / first.shape[1]
    return 1 + matern * (1 + reach + reach**2 / 3) * np.exp(-reach) + trend


def with_noise(settings, inputs):
    return kernel(settings, inputs, inputs) + np.exp(settings[4]) * np.eye(len(inputs))


def posterior(settings, inputs, outputs, queries):
    """The mean, and the deviation up to one factor."""
    across = np.linalg.solve(with_noise(settings, inputs), kernel(settings, inputs, queries)).T
    variance = np.diag(with_noise(settings, queries) - across @ kernel(settings, inputs, queries))
    return outputs.mean() + across @ (outputs - outputs.mean()), np.sqrt(variance)


def log_likelihood(settings, inputs, outputs):
    return multivariate_normal(cov=with_noise(settings, inputs)).logpdf(outputs)


def joint_improvement(mean, error, edges, elites):
    """Of an objective and one measure. `elites` has what each cell between the `edges` holds."""
    chances = np.diff(norm.cdf([-np.inf, *edges[1:-1], np.inf], mean[1], error[1]))
    return chances @ [
        norm.expect(lambda y, to_beat=each: y - to_beat, loc=mean[0], scale=error[0], lb=each)
        for each in elites
    ]


def slopes(predict, inputs, step):
    return np.stack(
        [
            (predict(inputs + way) - predict(inputs - way)) / (2 * step)
            for way in step * np.eye(inputs.shape[1])
        ],
        axis=2,
    )
