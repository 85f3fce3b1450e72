"""One of every kind of model, for the contract tests. Each takes 3 inputs, from about -1 to 1."""

import numpy as np

import streamllm as sl

N_INPUTS = 3


def stream(n, n_labels, seed=0):
    """A smooth, slightly noisy function of uniform inputs."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n, N_INPUTS))
    Y = np.sin(X @ np.arange(N_INPUTS * n_labels).reshape(N_INPUTS, n_labels) / 2)
    return X, Y + rng.normal(0, 0.01, Y.shape)


def trained(learner):
    learner.train(*stream(200, learner.n_labels, seed=1))
    return learner


def llm(**options):
    model = sl.LLM(N_INPUTS, 2, 11, [(-1, 1)] * N_INPUTS, variance=0.3, **options)
    model.epsilon_sigma = 0.01
    return trained(model)


# Each factory gives an equal model every time.
LEARNERS = {
    "adaptive": lambda: trained(sl.AdaptiveLLM(N_INPUTS, 2, max_units=20)),
    "llm": llm,
    "llm_full": lambda: llm(covariance="full", slope_norm="squared", softmax=False),
}
FUNCTIONS = {}
MODELS = LEARNERS | FUNCTIONS
