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


RBF = sl.kernels.RadialBasis(0.8)
BASIS, WEIGHTS = stream(11, 4, seed=2)


def decision():
    return sl.DecisionFunction(WEIGHTS[:, 0], 0.1, RBF, BASIS, labels=("free", "contact"))


def normalized(function):
    return sl.NormalizedFunction(sl.VectorNormalizer.fit(BASIS), function)


# Each factory gives an equal model every time.
LEARNERS = {
    "adaptive": lambda: trained(sl.AdaptiveLLM(N_INPUTS, 2, max_units=20)),
    "llm": llm,
    "llm_full": lambda: llm(covariance="full", slope_norm="squared", softmax=False),
    "kernel_rls": lambda: trained(sl.KernelRLS(N_INPUTS, RBF, 12, forgetting=1e-3)),
    "kernel_centroid": lambda: trained(sl.KernelCentroid(N_INPUTS, RBF, 16)),
}
FUNCTIONS = {
    "decision": decision,
    "probabilistic": lambda: sl.ProbabilisticFunction(-2.0, 0.1, normalized(decision())),
    "probabilistic_decision": lambda: sl.ProbabilisticDecisionFunction(-2.0, 0.1, decision()),
    "distance": lambda: sl.DistanceFunction(WEIGHTS[:, 0], RBF, BASIS),
    "normalized_llm": lambda: normalized(llm()),
    "projection": lambda: sl.ProjectionFunction(WEIGHTS.T, RBF, BASIS),
    "multiclass": lambda: sl.MulticlassLinearDecisionFunction(BASIS, WEIGHTS[:, 0], range(11)),
}
MODELS = LEARNERS | FUNCTIONS
